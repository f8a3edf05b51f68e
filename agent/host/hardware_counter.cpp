#include "host/hardware_counter.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace whystall {

std::uint64_t Unwrapper::total_after(std::uint64_t reading) {
  constexpr std::uint64_t kRange = std::uint64_t{1} << 32;
  // A fall is a wrap if the rise that it implies is at most this many times the last one, with a
  // margin for a counter that was nearly still. Any other fall is a reset.
  constexpr std::uint64_t kMostSpeedUp = 4;
  constexpr std::uint64_t kSmallRise = 1 << 16;
  std::optional<std::uint64_t> last = std::exchange(last_, reading);
  if (!last) return total_ = reading;

  // A driver whose firmware fails to answer may say 0 for a while.
  if (reading == 0 && before_fall_) return total_;
  if (const auto before = std::exchange(before_fall_, {}); before && reading >= *before) {
    last = before;
  }
  std::uint64_t rise = reading - *last;
  if (reading < *last) {
    const bool wrapped = *last < kRange && rise + kRange <= kMostSpeedUp * last_rise_ + kSmallRise;
    rise = wrapped ? rise + kRange : 0;
    if (!wrapped) before_fall_ = last;
  }
  if (rise > 0) last_rise_ = rise;
  return total_ += rise;
}

void Retries::note(bool worked, Nanos now) {
  has_worked_ |= worked;
  failures_ = worked ? 0 : failures_ + (has_given_up() ? 0 : 1);
  next_ = failures_ < 2 ? now : now + (kSecond << (failures_ - 2));
}

bool Retries::is_stale() const {
  constexpr int kForgiven = 2;
  return failures_ > kForgiven;
}

bool Retries::has_given_up() const {
  constexpr int kMostAtFirst = 3;
  constexpr int kMostLater = 10;  // four minutes, which outlasts a reset of the firmware
  return failures_ >= (has_worked_ ? kMostLater : kMostAtFirst);
}

bool Retries::is_due(bool wanted, Nanos now) const {
  return is_failing() ? !has_given_up() && now >= next_ : wanted;
}

std::optional<std::uint64_t> CounterFile::read_once() {
  if (struct stat facts{}; file_ && (::fstat(file_.get(), &facts) != 0 || facts.st_nlink == 0)) {
    close();  // it has been removed or replaced
  }
  if (!file_) file_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 32> text{};
  const ssize_t size = file_ ? ::pread(file_.get(), text.data(), text.size(), 0) : -1;
  if (size <= 0) return std::nullopt;
  const auto words = split({text.data(), static_cast<std::size_t>(size)}, " \r\n");
  return words.size() == 1 ? parse_number<std::uint64_t>(words[0]) : std::nullopt;
}

std::optional<std::uint64_t> CounterFile::read(Nanos now) {
  const auto before = retries.is_failing() ? std::nullopt : total();
  const auto reading = read_once();
  retries.note(reading.has_value(), now);
  if (!reading) {
    close();
    return std::nullopt;
  }
  saturated_ = bits_ < 64 && *reading == (std::uint64_t{1} << bits_) - 1;
  total_ = unwrapper_.total_after(*reading) * unit_;
  return before ? std::optional(*total_ - *before) : std::nullopt;
}

std::optional<std::uint64_t> CounterFile::total() const {
  return saturated_ || retries.is_stale() ? std::nullopt : total_;
}

}  // namespace whystall
