#include "stall/view/top/state.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "stall/view/phrases.h"

namespace whystall {
namespace {

constexpr std::size_t kLongestFilter = 60;
constexpr std::ptrdiff_t kRowsInAPage = 10;
constexpr std::ptrdiff_t kAllRows = 1'000'000;  // more than any page has
constexpr int kDetailPages = kTopPages.size() - 1;

bool mentions(std::string_view text, std::string_view part) {
  return lower_case(text).find(lower_case(part)) != std::string::npos;
}

}  // namespace

bool TopState::passes_row_filter(std::string_view text) const { return mentions(text, row_filter); }

std::vector<const JobReport*> TopState::listed_jobs(const Report& report) const {
  std::vector<const JobReport*> jobs;
  for (const JobReport& one : report.jobs) {
    const std::string subject = one.verdict.healthy ? "" : one.verdict.causes[0].subject;
    const std::array<std::string, 5> texts{one.identity.id, names_phrase(one.identity), one.command,
                                           std::string(verdict_word(one.verdict)), subject};
    if (std::ranges::any_of(texts, [&](std::string_view text) { return mentions(text, filter); }))
      jobs.push_back(&one);
  }
  // The report has them by time lost.
  if (order == TopOrder::job)
    std::ranges::stable_sort(
        jobs, {}, [](const JobReport* one) { return std::string_view(one->identity.id); });
  if (order == TopOrder::verdict) {
    std::ranges::stable_sort(jobs, {}, [](const JobReport* one) {
      return std::pair(one->verdict.healthy, verdict_word(one->verdict));
    });
  }
  return jobs;
}

const JobReport* TopState::chosen_job(const Report& report) const {
  const auto jobs = TopState{.filter = page == TopPage::jobs ? filter : ""}.listed_jobs(report);
  for (const JobReport* one : jobs) {
    if (one->identity.id == job) return one;
  }
  const auto listed = listed_jobs(report);
  return listed.empty() || (page != TopPage::jobs && !job.empty()) ? nullptr : listed[0];
}

void TopState::type(Keystroke key) {
  std::string& text = page == TopPage::jobs ? filter : row_filter;
  if (key == kKeyEscape) text.clear();
  if (key == kKeyEnter || key == kKeyEscape) is_typing = false;
  if (key == kKeyBackspace) {
    while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
    if (!text.empty()) text.pop_back();
  } else if (key >= ' ' && key < kKeyUp && text.size() < kLongestFilter) {
    text += static_cast<char>(key);
  }
}

bool TopState::seek(Keystroke key) {
  constexpr Nanos kFarthest = 400 * 86400 * kSecond;  // longer than any recording
  static const std::map<int, Nanos> kSteps{{',', -kSecond},           {'.', kSecond},
                                           {kKeyLeft, -10 * kSecond}, {kKeyRight, 10 * kSecond},
                                           {'[', -60 * kSecond},      {']', 60 * kSecond},
                                           {'{', -600 * kSecond},     {'}', 600 * kSecond},
                                           {kKeyHome, -kFarthest},    {kKeyEnd, kFarthest}};
  const Nanos* step = can_seek ? find_in(kSteps, key) : nullptr;
  if (step) seek_by = *step;
  return step != nullptr;
}

void TopState::move(std::ptrdiff_t by, const Report& report) {
  if (page != TopPage::jobs) {
    row = static_cast<std::size_t>(
        std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(row) + by, 0));
    return;
  }
  const auto jobs = listed_jobs(report);
  if (jobs.empty()) return;
  const std::ptrdiff_t at = std::ranges::find(jobs, chosen_job(report)) - jobs.begin();
  job = jobs[static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(at + by, 0, std::ssize(jobs) - 1))]
            ->identity.id;
}

void TopState::turn_to(int number, const Report& report) {
  if (page == TopPage::jobs) {
    const JobReport* chosen = chosen_job(report);
    job = chosen ? chosen->identity.id : "";
  }
  page = static_cast<TopPage>((number + kDetailPages - 1) % kDetailPages + 1);
  row = 0;
  row_filter.clear();
}

void TopState::press(Keystroke key, const Report& report) {
  if (is_typing) return type(key);
  wants_to_quit |= key == 'q';
  if (std::exchange(shows_help, false) || seek(key)) return;
  const int number = static_cast<int>(page);
  if (key >= '1' && key < '1' + kDetailPages) return turn_to(key - '0', report);
  switch (static_cast<int>(key)) {
    case 'k':
    case kKeyUp:
      return move(-1, report);
    case 'j':
    case kKeyDown:
      return move(1, report);
    case kKeyPageUp:
      return move(-kRowsInAPage, report);
    case kKeyPageDown:
      return move(kRowsInAPage, report);
    case kKeyHome:
      return move(-kAllRows, report);
    case kKeyEnd:
      return move(kAllRows, report);
    case kKeyEnter:
      if (page == TopPage::jobs) turn_to(static_cast<int>(TopPage::ranks), report);
      return;
    case kKeyTab:
    case kKeyRight:
      return turn_to(number + 1, report);
    case kKeyBackTab:
    case kKeyLeft:
      if (page != TopPage::jobs) turn_to(number - 1, report);
      return;
    case kKeyEscape:
    case kKeyBackspace:
      if (active_filter().empty())
        page = TopPage::jobs;
      else
        type(kKeyEscape);
      return;
    case 's':
      order = static_cast<TopOrder>((static_cast<std::size_t>(order) + 1) % kTopOrders.size());
      return;
    default:
      is_paused ^= key == ' ' || key == 'p';
      is_typing = key == '/';
      shows_help = key == '?' || key == 'h';
  }
}

}  // namespace whystall
