#include "host/command_line.h"

#include <gtest/gtest.h>

#include <random>

namespace whystall {
namespace {

std::string name_of_command(const std::vector<std::string>& words) {
  std::string cmdline;
  for (const std::string& word : words) cmdline += word + '\0';
  return std::string(command_name(cmdline));
}

TEST(CommandName, IsTheScriptOrModuleHoweverTheOptionsAreSpelled) {
  EXPECT_EQ(name_of_command({"python", "-mtrain", "--api-key", "X"}), "train");
  EXPECT_EQ(name_of_command({"python3", "-um", "a.train", "X"}), "a.train");
  EXPECT_EQ(name_of_command({"python3.13t", "-uW", "ignore", "/w/train.py", "X"}), "train.py");
  EXPECT_EQ(name_of_command({"python3.11-dbg", "-Wc", "-Xm", "train.py", "X"}), "train.py");
  EXPECT_EQ(name_of_command({"python", "-W", "", "train.py", "X"}), "train.py");
  EXPECT_EQ(name_of_command({"python", "--check-hash-based-pycs", "never", "a.py", "X"}), "a.py");
  EXPECT_EQ(name_of_command({"python", "/My Project/train.py", "X"}), "train.py");
  EXPECT_EQ(name_of_command({"python", "--", "-train.py", "X"}), "-train.py");
}

TEST(CommandName, IsTheProgramWhereNoScriptIsCertain) {
  EXPECT_EQ(name_of_command({"python", "-", "X"}), "python");
  EXPECT_EQ(name_of_command({"python", "--", "-", "X"}), "python");
  EXPECT_EQ(name_of_command({"python", "-uc", "key='X'"}), "python");
  EXPECT_EQ(name_of_command({"python", "-ckey='X'", "X"}), "python");
  EXPECT_EQ(name_of_command({"python", "-Z", "X", "train.py"}), "python");
  EXPECT_EQ(name_of_command({"python", "--future", "X", "train.py"}), "python");
  EXPECT_EQ(name_of_command({"python", "", "X"}), "python");
  EXPECT_EQ(name_of_command({"python-launcher", "X"}), "python-launcher");
  EXPECT_EQ(name_of_command({"/bin/python train.py --key=a/X", "X"}), "python");
  EXPECT_EQ(name_of_command({"python", "train.py --key=a/X"}), "python");
  EXPECT_EQ(name_of_command({"python", "-m", "train --key X"}), "python");
  EXPECT_EQ(name_of_command({"trainer\t--key=a/X"}), "trainer");
  EXPECT_EQ(name_of_command({"/bin/odd\nname", "X"}), "odd\nname");
  EXPECT_EQ(name_of_command({"", "X"}), "");
}

TEST(CommandName, IsNeverAValueOrAnArgument) {
  using Words = std::vector<std::string>;
  const std::vector<Words> options{{"-u"},        {"-OO"},    {"-WSECRET"},      {"-W", "SECRET"},
                                   {"-bXSECRET"}, {"-X", ""}, {"-IX", "SECRET"}, {"-W", "-m"}};
  const std::vector<std::pair<Words, std::string>> programs{
      {{"a.py"}, "a.py"}, {{"-ma"}, "a"},           {{"-Bm", "a"}, "a"},
      {{"-"}, "python"},  {{"-cSECRET"}, "python"}, {{"-sc", "SECRET"}, "python"}};
  const Words arguments{"SECRET", "", "-mSECRET", "-m", "--", "-", "--key=SECRET"};
  std::mt19937 random(1);
  const auto any = [&](const auto& list) { return list[random() % list.size()]; };
  for (int round = 0; round < 3000; ++round) {
    Words words{"python"};
    const auto add = [&](const Words& more) {
      words.insert(words.end(), more.begin(), more.end());
    };
    while (random() % 3 != 0) add(any(options));
    const auto [program, name] = any(programs);
    add(program);
    while (random() % 4 != 0) words.push_back(any(arguments));
    ASSERT_EQ(name_of_command(words), name) << testing::PrintToString(words);
  }
}

}  // namespace
}  // namespace whystall
