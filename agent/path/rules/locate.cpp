#include "path/rules/locate.h"

#include <set>

#include "base/maps.h"
#include "path/model/gaps.h"

namespace whystall {
namespace {

using Link = std::pair<std::string, std::string>;

// An end that did not answer is empty.
Link link_at(const PathReport& report, const Path& path, std::size_t index) {
  const PathHop& hop = path.hops[index];
  if (has_gap_before(path, index)) return {"", hop.address};
  return {index == 0 ? report.source : path.hops[index - 1].address, hop.address};
}

// The last address before the link.
std::string known_start(const Symptom& symptom, std::size_t link) {
  while (link > 0 && symptom.path->hops[link - 1].is_silent()) --link;
  return link == 0 ? symptom.report->source : symptom.path->hops[link - 1].address;
}

bool has_mixed_ends(const Path& path, std::size_t link) {
  return path.flows.empty() &&
         (!path.hops[link].others.empty() || (link > 0 && !path.hops[link - 1].others.empty()));
}

struct Suspects {
  const Symptom* symptom = nullptr;
  std::vector<std::size_t> links;
  bool all_cleared = false;

  const std::string& into(std::size_t link) const { return symptom->path->hops[link].address; }
  // A hop that did not answer may have any address.
  bool may_lead_into(const std::string& address) const {
    return std::ranges::any_of(
        links, [&](std::size_t link) { return into(link) == address || into(link).empty(); });
  }
  std::ptrdiff_t silent_hops() const {
    return std::ranges::count_if(symptom->path->hops, &PathHop::is_silent);
  }
};

class Locator {
 public:
  Locator(const std::vector<Symptom>& symptoms, Reports reports, const Trouble& trouble)
      : trouble_(trouble) {
    for (const Symptom& symptom : symptoms) troubled_.insert(symptom.path);
    for (const PathReport& report : reports) {
      for (const Path& path : report.paths) index_if_untroubled(report, path);
    }
    for (const Symptom& symptom : symptoms) suspects_.push_back(suspects_of(symptom));
  }

  std::vector<Fault> find() {
    std::vector<Fault> faults;
    for (const auto& group : group_by_shared_link()) faults.push_back(fault_of(group));
    merge_ways_back(faults);
    merge_devices(faults);
    return faults;
  }

 private:
  void index_if_untroubled(const PathReport& report, const Path& path) {
    if (troubled_.contains(&path)) return;
    for (std::size_t i = 0; i < path.answering_length(); ++i) {
      const Link link = link_at(report, path, i);
      if (link.first.empty() || link.second.empty()) continue;
      crossings_[link].push_back({&report, &path, i});
      devices_passed_.insert(link.first);
    }
  }

  Suspects suspects_of(const Symptom& symptom) const {
    Suspects suspects{&symptom};
    for (std::size_t i = symptom.first; i <= symptom.last; ++i) {
      const auto* others = find_in(crossings_, link_at(*symptom.report, *symptom.path, i));
      if (!others || !trouble_.clears(symptom, *others)) suspects.links.push_back(i);
    }
    suspects.all_cleared = suspects.links.empty();
    if (suspects.all_cleared) suspects.links = {symptom.last};
    return suspects;
  }

  // Links are told apart by their far end. A switch answers from the port that a probe came in at,
  // so that address names the link, while the near end shows another address for each way into it.
  std::vector<std::vector<const Suspects*>> group_by_shared_link() const {
    std::map<std::string, std::pair<int, int>> votes;
    std::map<std::string, std::vector<const Suspects*>> voters;
    for (const Suspects& suspects : suspects_) {
      for (const std::size_t link : suspects.links) {
        if (suspects.into(link).empty()) continue;
        ++votes[suspects.into(link)].first;
        votes[suspects.into(link)].second += link == suspects.symptom->last ? 1 : 0;
        voters[suspects.into(link)].push_back(&suspects);
      }
    }
    std::vector<std::vector<const Suspects*>> groups;
    std::set<const Suspects*> taken;
    const auto add_group = [&](std::vector<const Suspects*> group) {
      std::erase_if(group, [&](const Suspects* one) { return !taken.insert(one).second; });
      if (!group.empty()) groups.push_back(std::move(group));
    };
    for (const auto& [address, count] : largest_first(votes)) add_group(voters[address]);
    for (const Suspects& suspects : suspects_) add_group({&suspects});
    return groups;
  }

  static Fault fault_of(std::vector<const Suspects*> group) {
    std::ranges::stable_sort(group, std::greater{}, [](const Suspects* one) {
      return std::pair(-one->silent_hops(), one->symptom->losses.lost);
    });
    const Suspects& lead = *group[0];
    const Symptom& symptom = *lead.symptom;
    std::vector<std::size_t> shared = lead.links;
    std::erase_if(shared, [&](std::size_t link) {
      return !std::ranges::all_of(
          group, [&](const Suspects* other) { return other->may_lead_into(lead.into(link)); });
    });
    const auto likely = std::ranges::lower_bound(shared, std::min(symptom.likely, shared.back()));
    std::size_t end = shared.back();
    while (lead.into(end).empty()) ++end;

    Fault fault{.from = known_start(symptom, *likely), .to = lead.into(end)};
    for (const Suspects* one : group) fault.symptoms.push_back(*one->symptom);
    const bool is_one_link = *likely == end && (end == 0 || !lead.into(end - 1).empty()) &&
                             !has_gap_before(*symptom.path, end);
    if (std::ranges::all_of(group, &Suspects::all_cleared)) {
      fault.place = Place::unseen;
    } else if (!is_one_link) {
      fault.place = Place::span;
      for (std::size_t link = *likely; link < end; ++link) {
        if (!lead.into(link).empty()) fault.between.push_back(lead.into(link));
      }
      for (std::size_t link = *likely; link <= end; ++link) {
        fault.spans_a_gap |= has_gap_before(*symptom.path, link);
      }
    } else if (!symptom.is_at_target_only() && has_mixed_ends(*symptom.path, end)) {
      fault.place = Place::mixed_rows;
    } else if (shared.size() > 1) {
      fault.place = Place::likely_link;
    } else if (end == symptom.last && symptom.is_at_target_only()) {
      fault.place = Place::last_link_or_back;
    }
    if (is_one_link) fault.other_ends = other_starts(fault);
    return fault;
  }

  static std::vector<std::string> other_starts(const Fault& fault) {
    std::set<std::string> starts;
    for (const Symptom& symptom : fault.symptoms) {
      for (std::size_t i = symptom.first; i <= symptom.last; ++i) {
        const Link link = link_at(*symptom.report, *symptom.path, i);
        if (link.second == fault.to && link.first != fault.from && !link.first.empty()) {
          starts.insert(link.first);
        }
      }
    }
    return {starts.begin(), starts.end()};
  }

  // A target's ICMP answers all take one way back, whichever way the probes came. Trouble there
  // shows at the target on every path, and sooner on a path whose switches answer the same way.
  void merge_ways_back(std::vector<Fault>& faults) const {
    for (Fault& back : faults) {
      if (back.place != Place::last_link_or_back || !is_on_every_path(back)) continue;
      Symptom whole = back.symptoms[0];
      whole.losses = back.losses();
      whole.size = back.size();
      for (Fault& early : faults) {
        const auto is_the_same = [&](const Symptom& symptom) {
          return symptom.report == whole.report && !trouble_.is_clearly_worse(symptom, whole) &&
                 std::ranges::count(back.symptoms, symptom.path, &Symptom::path) == 0;
        };
        if (&early == &back || early.symptoms.empty() || &early.report() != whole.report) continue;
        if (!std::ranges::all_of(early.symptoms, is_the_same)) continue;
        back.suspect_from = early.from;
        back.suspect_to = early.to;
        back.place = Place::way_back;
        std::ranges::copy(std::exchange(early.symptoms, {}), std::back_inserter(back.symptoms));
      }
    }
    std::erase_if(faults, [](const Fault& fault) { return fault.symptoms.empty(); });
  }

  bool is_on_every_path(const Fault& fault) const {
    if (fault.symptoms.empty() || fault.report().paths.size() < 2) return false;
    std::vector<Crossing> untroubled;
    for (const Path& path : fault.report().paths) {
      if (path.reached && !troubled_.contains(&path)) {
        untroubled.push_back({&fault.report(), &path, path.hops.size() - 1});
      }
    }
    return untroubled.empty() ||
           (fault.symptoms.size() > 1 && !trouble_.clears(fault.symptoms[0], untroubled));
  }

  // Several bad links out of one device, and no untroubled path through it, point to the device.
  void merge_devices(std::vector<Fault>& faults) const {
    std::map<std::string, Fault*> first_from;
    for (Fault& fault : faults) {
      if (fault.place != Place::link || fault.from.empty() || devices_passed_.contains(fault.from))
        continue;
      Fault& device = *first_from.try_emplace(fault.from, &fault).first->second;
      if (&device == &fault) continue;
      if (device.place == Place::link) device.other_ends = {std::exchange(device.to, {})};
      device.place = Place::device;
      device.other_ends.push_back(fault.to);
      std::ranges::copy(std::exchange(fault.symptoms, {}), std::back_inserter(device.symptoms));
    }
    std::erase_if(faults, [](const Fault& fault) { return fault.symptoms.empty(); });
  }

  const Trouble& trouble_;
  std::set<const Path*> troubled_;
  std::map<Link, std::vector<Crossing>> crossings_;  // of untroubled paths
  std::set<std::string> devices_passed_;
  std::vector<Suspects> suspects_;
};

}  // namespace

Losses Fault::losses() const {
  Losses all;
  for (const Symptom& symptom : symptoms) all += symptom.losses;
  return all;
}

double Fault::size() const {
  double sum = 0;
  double weight = 0;
  for (const Symptom& symptom : symptoms) {
    const auto probes = static_cast<double>(std::max<std::uint64_t>(symptom.losses.sent, 1));
    sum += probes * symptom.size;
    weight += probes;
  }
  return sum / weight;
}

std::vector<Fault> locate(const std::vector<Symptom>& symptoms, Reports reports,
                          const Trouble& trouble) {
  return Locator(symptoms, reports, trouble).find();
}

}  // namespace whystall
