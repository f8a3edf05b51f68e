#include "view/markup.h"

#include "base/text.h"
#include "base/version.h"

namespace whystall {
namespace {

// The colours of hops are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::string_view kStyleSheet = R"(
:root{color-scheme:light dark;--ink:#1b1f24;--soft:#5a6470;--line:#d5dae0;--page:#f4f5f7;--card:#fff;
--good:#1a7f4b;--bad:#c62828;--warning:#9a6700}
@media(prefers-color-scheme:dark){:root{--ink:#e6e9ed;--soft:#9aa4b0;--line:#39414b;--page:#14171b;
--card:#1e2329;--good:#3fb873;--bad:#f2635f;--warning:#d9a520}}
body{margin:0 auto;padding:20px;max-width:960px;background:var(--page);color:var(--ink);
font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}
section{margin:0 0 16px;padding:16px 20px;background:var(--card);border:1px solid var(--line);
border-radius:8px}
h1,h2{margin:0 0 4px;font-size:20px}h3{margin:16px 0 4px;font-size:15px}p{margin:0 0 8px}
.soft,footer,figcaption{color:var(--soft);font-size:13px}
.good{--tone:var(--good)}.bad{--tone:var(--bad)}.warning{--tone:var(--warning)}
.state{margin-right:8px;padding:2px 8px;border-radius:4px;background:var(--tone);color:var(--card);
font-size:15px}
dl{display:grid;grid-template-columns:96px 1fr;margin:6px 0}dt{font-weight:600}
dd{grid-column:2;margin:0}code,pre{font:13px ui-monospace,monospace}pre,.wide{overflow-x:auto}
table{border-collapse:collapse;font-size:14px}th{color:var(--soft);font-weight:400;text-align:left}
th,td{padding:2px 16px 2px 0;white-space:nowrap}
svg{vertical-align:middle}svg text{fill:var(--soft);font-size:12px}.full{width:100%}
.axis{stroke:var(--line)}.ground{fill:var(--line);opacity:.35}
.endpoint{fill:#d55e00}.network{fill:#0072b2}.ingest{fill:#e69f00}.gpu_transfer{fill:#009e73}
.unattributed,.unexplained{fill:#8b949e}.overhead{fill:#a0522d}.checkpoint{fill:#cc79a7}.idle,.count{fill:#56b4e9}
.flame .own{fill:#f5b971}.flame .library{fill:#b9d3e8}.flame .native{fill:#d5dae0}.flame text{fill:#1b1f24}
.finding{fill:var(--bad)}.event{fill:var(--warning)}
.figures{display:grid;grid-template-columns:repeat(auto-fill,minmax(270px,1fr));gap:16px;
align-items:end}
figure{margin:0}figcaption b{color:var(--ink)}
.hop{fill:var(--card);stroke:var(--soft)}svg .address{fill:var(--ink)}
.link{stroke:var(--soft);stroke-width:1.5}.link.blamed{stroke:var(--tone);stroke-width:5}
.guessed{stroke-dasharray:7 5}
svg text.blamed{fill:var(--tone);font-weight:700;paint-order:stroke;stroke:var(--card);stroke-width:4}
)";

}  // namespace

std::string Html::safe(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += is_special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

std::string whole_page(std::string_view title, const Html& body) {
  const Html head(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width,initial-scale=1">
<link rel="icon" href="data:,"><title>whystall: {}</title>)",
                  title);
  return fmt::format(
      "{}\n<style>{}</style></head><body>\n{}<footer>whystall {}</footer></body></html>\n",
      head.markup(), kStyleSheet, body.markup(), kVersion);
}

Html badge(std::string_view word, Style::Tone tone) {
  using enum Style::Tone;
  return Html(R"(<span class="state {}">{}</span> )",
              tone == good  ? "good"
              : tone == bad ? "bad"
                            : "warning",
              word);
}

Html labelled_lines(std::string_view label, const std::vector<std::string>& lines) {
  Html items;
  for (const std::string& line : lines) {
    if (line.starts_with("echo ")) {
      items += Html("<dd><code>{}</code></dd>", line);
    } else if (!line.empty()) {
      items += Html("<dd>{}</dd>", line);
    }
  }
  return items.empty() ? items : Html("<dl><dt>{}</dt>{}</dl>\n", label, items);
}

}  // namespace whystall
