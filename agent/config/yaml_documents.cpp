#include "config/yaml_documents.h"

#include <sstream>
#include <utility>

#include <yaml-cpp/eventhandler.h>

#include "base/text.h"

namespace whystall {
namespace {

using YAML::anchor_t;
using YAML::Mark;
using Layout = YAML::EmitterStyle::value;

// At a stray comma, yaml-cpp finds empty documents without end, until memory runs out.
class ProgressCheck : public YAML::EventHandler {
 public:
  void OnDocumentStart(const Mark& mark) override {
    if (std::exchange(position_, mark.pos) == mark.pos) throw YAML::Exception(mark, "stray text");
  }
  void OnDocumentEnd() override {}
  void OnNull(const Mark&, anchor_t) override {}
  void OnAlias(const Mark&, anchor_t) override {}
  void OnScalar(const Mark&, const std::string&, anchor_t, const std::string&) override {}
  void OnSequenceStart(const Mark&, const std::string&, anchor_t, Layout) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const Mark&, const std::string&, anchor_t, Layout) override {}
  void OnMapEnd() override {}

 private:
  int position_ = -1;
};

}  // namespace

std::vector<YAML::Node> load_yaml_documents(std::string_view saved_text) {
  const std::string text = clean_saved_text(saved_text);
  std::istringstream input(text);
  YAML::Parser parser(input);
  for (ProgressCheck check; parser.HandleNextDocument(check);) {
  }
  return YAML::LoadAll(text);
}

}  // namespace whystall
