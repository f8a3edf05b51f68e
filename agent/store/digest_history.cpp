#include "store/digest_history.h"

#include <bit>

#include "base/maps.h"

namespace whystall {
namespace {

// A window that begins within a block takes all of it. With these, that makes the window at most
// 20 s or a sixteenth longer than was asked for.
constexpr Nanos kDigestStep = 20 * kSecond;
constexpr std::uint64_t kUsualFineness = 16;

// What a block takes besides its bytes, and a line besides its blocks, roughly.
constexpr std::size_t kPieceOverhead = 160;

// These blocks were packed here, so they open.
Period opened(const Block& block) { return unpack_digest(block).value_or(Period()); }

}  // namespace

void DigestHistory::Line::add(Step step, Period period) {
  const Nanos start = period.span.start;
  pieces.push_back({step, step, start, std::make_shared<Block>(pack_digest(std::move(period)))});
}

std::size_t DigestHistory::Line::bytes() const {
  std::size_t total = pieces.empty() ? 0 : kPieceOverhead + sizeof(JobListing);
  for (const Piece& piece : pieces) total += piece.block->bytes.size() + kPieceOverhead;
  return total;
}

bool DigestHistory::Line::merge_older(Step now, Step fineness) {
  const std::size_t before = pieces.size();
  for (std::size_t i = 0; i + 1 < pieces.size();) {
    Piece& piece = pieces[i];
    const Piece& next = pieces[i + 1];
    // The shortest cell of the grid that holds both.
    const Step length = Step{1} << std::bit_width(piece.first ^ next.last);
    if (length > 1 && (piece.first / length + 1 + fineness) * length > now) {
      ++i;
      continue;
    }
    Period both = opened(*piece.block);
    both.append(opened(*next.block));
    piece.last = next.last;
    piece.block = std::make_shared<Block>(pack_digest(std::move(both)));
    pieces.erase(pieces.begin() + static_cast<std::ptrdiff_t>(i) + 1);
  }
  return pieces.size() < before;
}

void DigestHistory::Line::give_way(Step now) {
  for (Step fineness = kUsualFineness / 2; fineness > 1; fineness /= 2) {
    if (merge_older(now, fineness)) return;
  }
  pieces.erase(pieces.begin());
  if (pieces.empty()) return;
  // A report that reaches back this far says why the job's part of it begins here.
  Period oldest = opened(*pieces[0].block);
  for (auto& [id, job] : oldest.jobs) job.is_history_cut = true;
  pieces[0].block = std::make_shared<Block>(pack_digest(std::move(oldest)));
}

void DigestHistory::close(const Claimant& claimant, Period job) {
  Line& line = jobs_[claimant];
  line.has_stalled |= job.jobs.begin()->second.whole().is_stalled(kDefaultThreshold);
  job.jobs.begin()->second.is_history_cut = emptied_.erase(claimant) > 0;
  line.listing.update(job.jobs.begin()->second);
  line.add(step_, std::move(job));
}

// Of the heaviest user's jobs, those that have ended go first, and the healthy before the stalled.
DigestHistory::Line& DigestHistory::line_to_give_way() {
  if (jobs_.empty() || node_.bytes() > most_bytes_ / 2) return node_;
  std::map<UserId, std::size_t> by_user;
  for (const auto& [claimant, line] : jobs_) by_user[claimant.user] += line.bytes();
  const UserId heaviest = largest_first(by_user)[0].first;
  const auto readiness = [&](const std::pair<const Claimant, Line>& entry) {
    const auto& [claimant, line] = entry;
    const bool has_ended = !open_jobs_.contains(claimant);
    const auto weight = has_ended ? static_cast<std::size_t>(kAllTime.end - line.pieces[0].start)
                                  : line.bytes() * (line.has_stalled ? 1 : 2);
    return std::tuple(claimant.user == heaviest, has_ended, has_ended && !line.has_stalled, weight);
  };
  return std::ranges::max_element(jobs_, {}, readiness)->second;
}

void DigestHistory::close_step() {
  const Nanos too_old = open_node_.span.end - longest_;
  node_.add(step_, std::exchange(open_node_, {}));
  for (auto& [claimant, job] : open_jobs_) close(claimant, std::move(job));
  const auto age = [&](Line& line) {
    std::erase_if(line.pieces, [&](const Piece& piece) { return piece.block->time < too_old; });
    line.merge_older(step_, kUsualFineness);
  };
  age(node_);
  for (auto& [claimant, line] : jobs_) age(line);
  while (true) {
    std::erase_if(jobs_, [](const auto& entry) { return entry.second.pieces.empty(); });
    if (bytes() <= most_bytes_) break;
    line_to_give_way().give_way(step_);
  }
  emptied_.clear();
  for (const auto& [claimant, job] : open_jobs_) {
    if (!jobs_.contains(claimant)) emptied_.insert(claimant);
  }
  open_jobs_.clear();
}

void DigestHistory::add(const Period& settled) {
  const auto step = static_cast<Step>(settled.span.end / kDigestStep);
  if (step != step_ && open_node_.seconds > 0) close_step();
  step_ = step;
  open_node_.append_node(settled);
  for (const auto& [id, job] : settled.jobs) {
    const auto [open, is_new] = open_jobs_.try_emplace(job.claimant());
    Period& own = open->second;
    own.span = {is_new ? settled.span.start : own.span.start, settled.span.end};
    own.jobs[id].append(job);
  }
  // A job takes far less room once it is packed, and there can be many short ones in a step.
  std::erase_if(open_jobs_, [&](auto& entry) {
    if (entry.second.span.end == settled.span.end) return false;
    close(entry.first, entry.second);
    return true;
  });
}

std::vector<SharedBlock> DigestHistory::covering(Span span) const {
  const auto& of_node = node_.pieces;
  const auto end_of = [](const Piece& piece) { return piece.block->time; };
  const auto first = std::ranges::upper_bound(of_node, span.start, {}, end_of);
  if (first == of_node.end()) return {};
  const auto reaching = std::ranges::lower_bound(first, of_node.end(), span.end, {}, end_of);
  Step last = (reaching == of_node.end() ? reaching - 1 : reaching)->last;

  std::vector<const Piece*> pieces;
  for (const auto& [claimant, line] : jobs_) {
    for (const Piece& piece : line.pieces) pieces.push_back(&piece);
  }
  for (const Piece& piece : of_node) pieces.push_back(&piece);
  // A block that went on past the end would count again in what follows.
  std::vector<const Piece*> by_start = pieces;
  std::ranges::sort(by_start, {}, &Piece::first);
  for (const Piece* piece : by_start) {
    if (piece->first <= last) last = std::max(last, piece->last);
  }
  std::erase_if(pieces,
                [&](const Piece* one) { return one->last < first->first || one->last > last; });
  std::ranges::stable_sort(pieces, {}, &Piece::last);

  std::vector<SharedBlock> blocks;
  blocks.reserve(pieces.size());
  for (const Piece* piece : pieces) blocks.push_back(piece->block);
  return blocks;
}

std::map<std::string, UserId> DigestHistory::latest_users(
    const std::vector<std::string>& jobs) const {
  std::map<std::string, std::pair<Nanos, UserId>> latest;
  for (const std::string& id : jobs) latest[id] = {};
  const auto note = [&](const Claimant& claimant, Nanos time) {
    if (auto* known = find_in(latest, claimant.job))
      *known = std::max(*known, std::pair(time, claimant.user));
  };
  for (const auto& [claimant, line] : jobs_) note(claimant, line.pieces.back().block->time);
  for (const auto& [claimant, job] : open_jobs_) note(claimant, job.span.end);
  std::map<std::string, UserId> users;
  for (const auto& [id, last] : latest) {
    if (last.first > 0) users[id] = last.second;
  }
  return users;
}

std::vector<JobListing> DigestHistory::jobs_since(Nanos time) const {
  std::vector<JobListing> jobs;
  for (const auto& [claimant, line] : jobs_) {
    if (line.pieces.back().block->time > time) jobs.push_back(line.listing);
  }
  for (const auto& [claimant, open] : open_jobs_)
    jobs.emplace_back().update(open.jobs.begin()->second);
  return jobs;
}

std::size_t DigestHistory::bytes() const {
  std::size_t total = node_.bytes();
  for (const auto& [claimant, line] : jobs_) total += line.bytes();
  return total;
}

std::optional<Span> DigestHistory::span() const {
  if (node_.pieces.empty()) return std::nullopt;
  return Span{node_.pieces.front().start, node_.pieces.back().block->time};
}

}  // namespace whystall
