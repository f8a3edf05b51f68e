// The format of recordings: what it keeps, and what it makes of bad files.
#include <gmock/gmock.h>

#include "base/files.h"
#include "stall/view/json.h"
#include "stall/view/page.h"
#include "stall/view/report_text.h"
#include "store/history.h"
#include "store/incidents.h"
#include "store/patch.h"
#include "support/fixtures.h"
#include "support/recordings.h"

namespace whystall {

// FIELDS needs these types to have linkage, so they are outside the unnamed namespace.

// The same table as two releases know it. The newer has added a number, and a table of its own.
struct OldRow {
  std::string name;
  std::uint64_t count = 0;
};
FIELDS(OldRow, 2, Label<&T::name>, Counter<&T::count>)

struct OldTable {
  std::map<int, OldRow> rows;
  std::vector<OldRow> list;
  std::uint64_t total = 0;
};
FIELDS(OldTable, 3, Stored<&T::rows>, Stored<&T::list>, Stored<&T::total>)

struct NewRow {
  std::string name;
  std::optional<std::uint64_t> errors;
  std::uint64_t count = 0;
};
FIELDS(NewRow, 2, Label<&T::name>, Counter<&T::count>, Counter<&T::errors>)

struct NewTable {
  std::map<int, NewRow> rows;
  std::vector<NewRow> list;
  std::uint64_t total = 0;
  std::optional<std::map<std::string, NewRow>> more;
};
FIELDS(NewTable, 3, Stored<&T::rows>, Stored<&T::list>, Stored<&T::total>, Stored<&T::more>)

namespace {

using testing::HasSubstr;

template <typename T>
void for_stored_members(T& record, auto visit) {
  fields::for_each<T>([&]<typename Field>(Field) {
    if constexpr (Field::kPart != patch::Part::none) visit(record.*Field::kMember);
  });
}

// Changes about half of everything.
template <typename T>
void scramble(T& value, RandomText& random) {
  if constexpr (std::same_as<T, Histogram>) {
    value.observe(static_cast<Nanos>(random.below(kSecond)), random.below(3));
  } else if constexpr (patch::Record<T>) {
    for_stored_members(value, [&](auto& member) {
      if (random.below(3) > 0) scramble(member, random);
    });
  } else if constexpr (patch::Optional<T>) {
    if (random.below(4) == 0) return value.reset();
    scramble(value ? *value : value.emplace(), random);
  } else if constexpr (patch::Tuple<T>) {
    patch::for_indices<T>([&](auto i) {
      if (random.below(3) > 0) scramble(std::get<i>(value), random);
    });
  } else if constexpr (patch::Whole<T>) {
    value =
        static_cast<T>(random.below(std::is_enum_v<T> ? 3 : std::size_t{1} << random.below(58)));
  } else if constexpr (std::floating_point<T>) {
    value = ratio(random.below(1000), 7);
  } else if constexpr (std::same_as<T, std::string>) {
    value = random.bytes(6);
  } else if constexpr (requires { value.edit(); }) {
    scramble(value.edit(), random);
  } else if constexpr (patch::Map<T>) {
    if (!value.empty() && random.below(2) == 0) value.erase(value.begin());
    typename T::key_type key{};
    scramble(key, random);
    value[key];
    for (auto& entry : value) scramble(entry.second, random);
  } else if constexpr (patch::Set<T>) {
    value.clear();
    for (int i = 0; i < 2; ++i) {
      typename T::value_type item{};
      scramble(item, random);
      value.insert(item);
    }
  } else {
    value.resize(random.below(4));
    for (auto& item : value) scramble(item, random);
  }
}

// A reader refuses indices that lead nowhere.
void mend_indices(Stacks& stacks) {
  if (stacks.functions.empty()) stacks.calls.clear();
  CallId earlier = 0;
  for (Call& call : stacks.calls) {
    call.caller %= ++earlier;
    call.function %= static_cast<std::uint32_t>(stacks.functions.size());
  }
  for (StackSample& sample : stacks.samples)
    sample.call %= static_cast<CallId>(stacks.calls.size() + 1);
}

TEST(Store, EveryFieldOfAFrameComesBack) {
  RandomText random;
  FramePacker packer;
  FrameUnpacker unpacker;
  Frame frame;
  for (int round = 1; round <= 70; ++round) {
    scramble(frame, random);
    frame.time = round * kSecond;
    if (frame.stacks) mend_indices(*frame.stacks);
    const Block block = packer.pack(frame).value();
    Frame back = unpacker.unpack(block).value();
    if (block.kind == BlockKind::key_frame) {  // which has those of earlier frames as well
      std::erase_if(back.processes,
                    [&](const auto& one) { return !frame.processes.contains(one.first); });
      std::erase_if(back.mounts,
                    [&](const auto& one) { return !frame.mounts.contains(one.first); });
    }
    fields::for_each<Frame>([&](auto field) {
      EXPECT_TRUE(patch::same(back.*field.kMember, frame.*field.kMember)) << round;
    });
  }
}

OldTable without_later_fields(const NewTable& table) {
  OldTable old{.total = table.total};
  for (const auto& [key, row] : table.rows) old.rows[key] = {row.name, row.count};
  for (const NewRow& row : table.list) old.list.push_back({row.name, row.count});
  return old;
}

template <typename T>
std::string patch_between(const T& base, const T& value) {
  patch::Writer writer;
  writer.put(base, value);
  return writer.bytes;
}

bool apply_patch(std::string_view bytes, auto& value) {
  patch::Reader reader(bytes);
  reader.room = 1 << 20;
  reader.apply(value);
  return reader.is_sound();
}

TEST(LaterFields, AreAbsentInAnOldRecordingAndZeroIsNotAbsent) {
  const OldTable old{.rows = {{1, {"sda", 7}}}};
  NewTable read;
  ASSERT_TRUE(apply_patch(patch_between({}, old), read));
  EXPECT_EQ(read.rows.at(1).count, 7);
  EXPECT_EQ(read.rows.at(1).errors, std::nullopt);
  EXPECT_FALSE(read.more);
  EXPECT_EQ(patch_between({}, read), patch_between({}, old));

  NewTable measured = read;
  measured.rows[1].errors = 0;
  measured.more.emplace();
  ASSERT_TRUE(apply_patch(patch_between(read, measured), read));
  EXPECT_EQ(read.rows.at(1).errors, 0);
  EXPECT_TRUE(read.more);
}

TEST(LaterFields, AnOldReaderSkipsThemInEveryPatchAndANewOneKeepsThem) {
  RandomText random;
  NewTable table;
  NewTable new_reading;
  OldTable old_reading;
  for (int round = 0; round < 200; ++round) {
    const NewTable before = table;
    scramble(table, random);
    const std::string bytes = patch_between(before, table);
    ASSERT_TRUE(apply_patch(bytes, new_reading) && patch::same(new_reading, table)) << round;
    ASSERT_TRUE(apply_patch(bytes, old_reading)) << round;
    ASSERT_TRUE(patch::same(old_reading, without_later_fields(table))) << round;
  }
}

TEST(LaterFields, OnlyWhatChangedInThemIsStored) {
  NewTable before;
  before.more.emplace()[std::string(500, 'a')].count = 1;
  NewTable after = before;
  (*after.more)["b"].count = 1;
  EXPECT_LT(patch_between(before, after).size(), 10);
}

TEST(LaterFields, AWrongLengthIsRefused) {
  NewRow row;
  OldRow old;
  ASSERT_EQ(patch_between({}, NewRow{.errors = 3}), "\x04\x01\x06");
  EXPECT_FALSE(apply_patch("\x04\x02\x06", row));  // past the end
  EXPECT_FALSE(apply_patch("\x04\x02\x06", old));
  EXPECT_FALSE(apply_patch("\x04\x02\x06\x06", row));  // more than the value
  EXPECT_FALSE(apply_patch("\x04\x01\x86\x06", row));  // less than the value
  EXPECT_FALSE(apply_patch("\x04", old));
}

TEST(LaterFields, WhateverADamagedPatchGivesCanBeStoredAgain) {
  RandomText random;
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    NewTable table;
    scramble(table, random);
    NewTable read;
    if (!apply_patch(random.damaged(patch_between({}, table)), read)) continue;
    ++accepted;
    NewTable again;
    ASSERT_TRUE(apply_patch(patch_between({}, read), again) && patch::same(again, read)) << round;
  }
  EXPECT_GT(accepted, 0);
}

class StoredFile : public testing::Test {
 protected:
  Result<Replayed> read(const std::string& bytes) {
    scratch.write("file", bytes);
    return replay_file(scratch.path("file"));
  }

  std::string refusal(const std::string& bytes) {
    const auto outcome = read(bytes);
    EXPECT_TRUE(!outcome && outcome.error().kind == ErrorKind::bad_input &&
                !outcome.error().remedy.empty());
    return outcome ? "" : outcome.error().what;
  }

  ScratchTree scratch;
  Play play = starved_by(on_file(WaitKind::read, kRemote, 4));
  std::vector<Block> blocks = blocks_of(play, 4);
  std::string whole = file_of(blocks);
};

TEST_F(StoredFile, GivesTheReportThatItsFramesGave) {
  EXPECT_EQ(report_json(read(whole).value().overview.report), report_json(play.report()));
  EXPECT_EQ(Recording::open(scratch.path("file"))->note_on_cut(), std::nullopt);
}

TEST_F(StoredFile, CutAnywhereItOpensUpToItsLastWholeBlockAndSaysSo) {
  std::size_t frames = 0;
  std::size_t next_end = kSignatureSize + blocks[0].bytes.size() + blocks[1].bytes.size();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    if (size == next_end) next_end += blocks[++frames + 1].bytes.size();
    scratch.write("file", whole.substr(0, size));
    const auto recording = Recording::open(scratch.path("file"));
    ASSERT_EQ(recording.has_value(), frames >= 2) << size;
    if (!recording) continue;
    EXPECT_EQ(recording->span().length(), static_cast<Nanos>(frames - 1) * kSecond);
    EXPECT_THAT(recording->note_on_cut().value_or(""), HasSubstr("cut short"));
  }
}

TEST_F(StoredFile, ZerosAfterAPowerCutAreACut) {
  const std::size_t kept = whole.size() - blocks.back().bytes.size();
  EXPECT_EQ(read(whole.substr(0, kept) + std::string(5000, '\0'))->overview.report.window_seconds,
            4);
  EXPECT_EQ(
      read(whole.substr(0, kept - 20) + std::string(5000, '\0'))->overview.report.window_seconds,
      3);
}

TEST_F(StoredFile, AnyChangedByteIsRefused) {
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 0x10;
    EXPECT_THAT(refusal(changed),
                HasSubstr(at < 8                ? "not a whystall recording"
                          : at < kSignatureSize ? "this whystall reads up to format"
                                                : "damaged"));
  }
}

TEST_F(StoredFile, OtherBadFilesAreToldApart) {
  EXPECT_THAT(refusal(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal(R"({"schema": 1, "jobs": []})"), HasSubstr("not a whystall recording"));
  EXPECT_THAT(refusal(whole + whole), HasSubstr("damaged"));
  EXPECT_THAT(refusal(file_of({blocks[0], blocks[2], blocks[3]})), HasSubstr("out of place"));
  EXPECT_THAT(refusal(file_of({blocks[0], blocks[1], blocks[3], blocks[2]})),
              HasSubstr("backwards"));
  EXPECT_THAT(refusal(file_of({blocks[0], blocks[1], blocks[2], blocks[4]})),
              HasSubstr("no sense"));
  EXPECT_THAT(Recording::open(scratch.path("")).error().what, HasSubstr("Is a directory"));
}

TEST_F(StoredFile, WhatInflatesPastTheLimitsIsRefused) {
  blocks[1] =
      Block::pack(BlockKind::key_frame, std::string(kLargestBlock + 1, '\0'), Play::kOrigin);
  EXPECT_THAT(refusal(file_of(blocks)), HasSubstr("inflates past the limit of 16 MiB"));

  // Two million threads of one byte each.
  blocks[1] = Block::pack(BlockKind::key_frame, "\x04\x80\x80\x80\x01" + std::string(3 << 20, '\0'),
                          Play::kOrigin);
  EXPECT_THAT(refusal(file_of(blocks)), HasSubstr("inflates past the limit of 64 MiB"));

  FramePacker packer;
  blocks.resize(1);
  for (Nanos time = kSecond; time < kSecond + 100; ++time)
    blocks.push_back(packer.pack({.time = time}).value());
  EXPECT_THAT(refusal(file_of(blocks)), HasSubstr("frames in one second"));
}

std::vector<Block> blocks_in(const std::string& path) {
  std::string rest = read_file(path).value().substr(kSignatureSize);
  std::vector<Block> blocks;
  for (; !rest.empty(); rest.erase(0, blocks.back().bytes.size()))
    blocks.push_back(Block::from_bytes(rest.substr(0, Block::size_from(rest).value())).value());
  return blocks;
}

constexpr std::array kEveryKindOfRecord{"io_limit", "lossy_link", "gpu_slow_copy", "rdma_loss",
                                        "python_stacks"};

TEST(Store, FramesOfFormat1AreWrittenAgainByteForByte) {
  for (const char* name : kEveryKindOfRecord) {
    FrameUnpacker unpacker;
    FramePacker packer;
    int frames = 0;
    for (const Block& block : blocks_in(sample_recording(name))) {
      if (!block.is_frame()) continue;
      ++frames;
      const Block again = packer.pack(unpacker.unpack(block).value()).value();
      ASSERT_EQ(again.content().value(), block.content().value()) << name << " " << frames;
    }
    EXPECT_GT(frames, 2);
  }
}

// The checksums are made right again, so that the damage reaches the decoder, analysis and views.
TEST_F(StoredFile, Fuzz) {
  constexpr int kRounds = 60;
  RandomText random;
  int opened = 0;
  for (const char* name : kEveryKindOfRecord) {
    const std::vector<Block> sound = blocks_in(sample_recording(name));
    for (int round = 0; round < kRounds; ++round) {
      std::vector<Block> changed = sound;
      Block& block = changed[random.below(changed.size() - 1)];
      std::string content = block.content().value();
      if (round % 4 == 0) content = random.damaged(content);
      for (std::size_t edits = 1 + random.below(3); round % 4 != 0 && edits > 0; --edits) {
        char& byte = content[random.below(content.size())];
        byte = static_cast<char>(byte ^ static_cast<int>(random.below(128)));
      }
      block = Block::pack(block.kind, content, block.time);
      const auto outcome = read(file_of(changed));
      if (!outcome) {
        ASSERT_EQ(outcome.error().kind, ErrorKind::bad_input) << outcome.error().what;
        continue;
      }
      ++opened;
      const Overview& overview = outcome->overview;
      const std::string shown = report_text(overview.report, {}) + report_json(overview.report) +
                                report_page(overview, "");
      ASSERT_EQ(shown.find('\033'), std::string::npos);
    }
  }
  EXPECT_GT(opened, kRounds / 4);
}

template <typename T>
void spoil_texts(T& value) {
  if constexpr (std::same_as<T, std::string>) {
    value += "\033\xff<x>";
  } else if constexpr (patch::Record<T>) {
    for_stored_members(value, [](auto& member) { spoil_texts(member); });
  } else if constexpr (patch::Optional<T>) {
    if (value) spoil_texts(*value);
  } else if constexpr (patch::Tuple<T>) {
    patch::for_indices<T>([&](auto i) { spoil_texts(std::get<i>(value)); });
  } else if constexpr (requires { value.edit(); }) {
    spoil_texts(value.edit());
  } else if constexpr (patch::Map<T> || patch::Set<T>) {
    for (T plain = value; !plain.empty();) {
      auto entry = plain.extract(plain.begin());
      if constexpr (patch::Map<T>) spoil_texts(entry.key()), spoil_texts(entry.mapped());
      if constexpr (patch::Set<T>) spoil_texts(entry.value());
      value.insert(std::move(entry));
    }
  } else if constexpr (std::ranges::range<T>) {
    for (auto& item : value) spoil_texts(item);
  }
}

// Even the names that whystall itself gave may be anything, once they come from a file.
TEST_F(StoredFile, NoTextInItReachesAnOutputRaw) {
  for (const char* name : kEveryKindOfRecord) {
    auto recording = Recording::open(sample_recording(name));
    FramePacker packer;
    blocks.resize(1);
    while (auto frame = recording->next().value()) {
      spoil_texts(*frame);
      blocks.push_back(packer.pack(*frame).value());
    }
    Overview overview = read(file_of(blocks)).value().overview;
    Report& report = overview.report;
    for (const PeerTrace& trace : recording->traces())
      spoil_texts(report.traces.emplace_back(trace.path));
    EXPECT_EQ(report_page(overview, "").find("<x>"), std::string::npos);
    std::string shown = report_text(report, {}) + report_json(report) + report_page(overview, "");
    report.jobs.clear();
    shown += report_text(report, {});
    EXPECT_EQ(shown.find_first_of("\033\xff"), std::string::npos) << name;
    EXPECT_EQ(shown.find("\\u001b"), std::string::npos) << name;
  }
}

TEST(StoredHistory, StaysWithinItsSizeAndAgeAndAlwaysOpens) {
  const Play play = stalling_in(200, [](int) { return true; });
  History by_size(8000, 1000 * kSecond);
  Analyzer analyzer(0);
  History by_age(1 << 20, 60 * kSecond);
  for (int second = 0; second <= 200; ++second) {
    Frame frame = play.frame(second);
    if (second > 0) frame.processes.clear();
    ASSERT_TRUE(by_size.add(frame) && by_age.add(frame));
    for (const Period& tick : analyzer.add(frame)) by_size.add(tick);
  }
  EXPECT_LE(by_size.bytes(), 8000);
  EXPECT_GT(by_size.bytes(), 4000);
  EXPECT_EQ(by_age.length(), 80 * kSecond);
  EXPECT_EQ(by_age.since(Play::at(170'000), 0)[0]->time, Play::at(150'000));
  EXPECT_EQ(FrameUnpacker()
                .unpack(*by_size.since(Play::at(195'000), 100 * kSecond)[0])
                ->processes.at(kTrainer)
                .command,
            "train.py");
}

TEST(StoredIncidents, TheOldestMakeRoomAndOtherFilesAreLeftAlone) {
  const ScratchTree state;
  state.write("incidents/notes.txt", std::string(9000, 'x'));
  History history(1 << 20, 60 * kSecond);
  for (int second = 0; second <= 4; ++second)
    ASSERT_TRUE(history.add(starved_trainer().frame(second)));
  const auto save = [&](Nanos day, std::uint64_t budget) {
    const Spell spell{.unix_start = (20'000 + day) * 86400 * kSecond, .job = "../\033k8s/a"};
    return save_incident(state.path(""), budget, {.spell = spell}, history.since(0, 0));
  };
  const std::uint64_t size = std::filesystem::file_size(save(1, 1 << 20).value());
  for (const Nanos day : {2, 3, 4, 4}) ASSERT_TRUE(save(day, 3 * size + 20));
  EXPECT_THAT(save(5, size / 2).error().what, HasSubstr("budget"));
  const RecordingHeader too_late{.focus = {0, kSecond}, .spell = Spell()};
  EXPECT_THAT(save_incident(state.path(""), 1 << 20, too_late, history.since(0, 0)).error().what,
              HasSubstr("left the history"));

  const auto incidents = list_incidents(state.path(""))->incidents;
  ASSERT_EQ(incidents.size(), 3);
  EXPECT_THAT(incidents[0].file, HasSubstr("incidents/20241006T000000Z-----k8s-a-"));
  EXPECT_EQ(incidents[0].spell.job, "../\033k8s/a");
  EXPECT_EQ(std::filesystem::status(incidents[0].file).permissions(), std::filesystem::perms{0600});
  EXPECT_EQ(list_directory(state.path("incidents")).size(), 4);
}

}  // namespace
}  // namespace whystall
