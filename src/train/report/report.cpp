// Writes report.html, one file without scripts, when a run ends. This folder can be deleted.
#include <kindling/config/files.h>
#include <kindling/train/report/html.h>

#include <cmath>
#include <set>

namespace kindling::report {
namespace {

constexpr size_t max_matrix_classes = 20;

constexpr const char* head = R"(<!doctype html>
<html lang='en'><meta charset='utf-8'><meta name='viewport' content='width=device-width'>
<meta http-equiv='Content-Security-Policy'
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #8884; --muted: #777 }
body { font: 15px/1.4 system-ui, sans-serif; max-width: 1140px; margin: 2em auto; padding: 0 1em }
h1 { overflow-wrap: anywhere } h2 { margin: 1.6em 0 .3em } p, small { color: var(--muted) }
figure { margin: 0 } .row { display: flex; flex-wrap: wrap; gap: 14px }
svg { width: 360px; display: block } text { font-size: 11px; fill: var(--muted) }
path { stroke: var(--faint) } .best { stroke: var(--muted); stroke-dasharray: 3 }
.curve { color: var(--muted) } .train { color: #2b7bd6 } .val { color: #d9730d }
polyline { fill: none; stroke: currentColor; stroke-width: 2 } circle { fill: currentColor }
img { width: 128px; height: 128px; object-fit: contain; display: block }
.tiny { image-rendering: pixelated } .mistake { width: 128px; font-size: 13px }
.mistake div, .name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.name { max-width: 14em; max-height: 10em; font-weight: normal }
.scroll { overflow: auto } .long { max-height: 30em; width: fit-content; max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: 3px 9px; text-align: right } th:first-child { text-align: left }
.long tr:first-child { position: sticky; top: 0; background: Canvas }
.matrix td { border: 1px solid var(--faint); text-align: center; padding: 3px 5px; min-width: 2em }
.matrix tr:first-child th { vertical-align: bottom }
.matrix tr:first-child .name { writing-mode: vertical-rl; rotate: 180deg; margin: auto }
</style>
)";

struct Tally {
  int64_t images = 0;
  int64_t predicted = 0;
  int64_t correct = 0;

  int64_t errors() const { return images + predicted - (2 * correct); }
};

double share(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::string percent(int64_t part, int64_t whole) {
  return whole == 0 ? "&ndash;" : fixed(100 * share(part, whole), 1) + "%";
}

std::string class_name(const RunRecord& run, int64_t index) {
  return index >= 0 && index < std::ssize(run.classes) ? escaped(run.classes[index]) : text(index);
}

std::string name_cell(const RunRecord& run, int64_t index) {
  const std::string name = class_name(run, index);
  return text("<th><div class='name' title='", name, "'>", name, "</div>");
}

/// All classes where they fit, or else those that are most often taken for one another.
std::set<int64_t> matrix_classes(const RunRecord& run) {
  std::multimap<int64_t, std::pair<int64_t, int64_t>, std::greater<>> cells;  // By mistakes.
  for (const auto& [cell, count] : run.confusion) {
    cells.emplace(cell.first == cell.second ? 0 : count, cell);
  }
  std::set<int64_t> shown;
  for (const auto& [mistakes, cell] : cells) {
    if (shown.size() < max_matrix_classes) shown.insert({cell.first, cell.second});
  }
  return shown;
}

void write_matrix(std::ostream& out, const RunRecord& run,
                  const std::map<int64_t, Tally>& tallies) {
  const std::set<int64_t> shown = matrix_classes(run);
  out << "<h2>Confusion matrix</h2><p>Rows are true classes, columns are predictions.";
  if (shown.size() < tallies.size()) {
    out << " These " << shown.size() << " of " << tallies.size()
        << " classes are most often taken for one another.";
  }
  out << "<div class='scroll'><table class='matrix'><tr><th>";
  for (const int64_t predicted : shown) out << name_cell(run, predicted);
  for (const int64_t label : shown) {
    out << "\n<tr>" << name_cell(run, label);
    for (const int64_t predicted : shown) {
      const auto cell = run.confusion.find({label, predicted});
      if (cell == run.confusion.end()) {
        out << "<td>";
        continue;
      }
      const double strength = 0.7 * std::sqrt(share(cell->second, tallies.at(label).images));
      out << "<td style='background:rgba(" << (label == predicted ? "43,123,214," : "217,80,13,")
          << fixed(strength, 2) << ")'>" << cell->second;
    }
  }
  out << "</table></div>\n";
}

void write_classes(std::ostream& out, const RunRecord& run) {
  std::map<int64_t, Tally> tallies;
  for (const auto& [cell, count] : run.confusion) {
    tallies[cell.first].images += count;
    tallies[cell.second].predicted += count;
    if (cell.first == cell.second) tallies[cell.first].correct = count;
  }
  std::multimap<int64_t, int64_t, std::greater<>> worst_first;
  for (const auto& [index, tally] : tallies) worst_first.emplace(tally.errors(), index);

  write_matrix(out, run, tallies);
  out << "<h2>Classes</h2><p>Those with the most mistakes come first.<div class='scroll long'>"
         "<table><tr><th>Class<th>Images<th>Recall<th>Precision<th>F1";
  for (const auto& [errors, index] : worst_first) {
    const Tally& tally = tallies[index];
    out << "\n<tr>" << name_cell(run, index) << "<td>" << tally.images << "<td>"
        << percent(tally.correct, tally.images) << "<td>" << percent(tally.correct, tally.predicted)
        << "<td>" << percent(2 * tally.correct, tally.images + tally.predicted);
  }
  out << "</table></div>\n";
}

void write_mistakes(std::ostream& out, const RunRecord& run) {
  out << "<h2>Worst mistakes</h2><p>The most confident first. Look for wrong labels here."
         "<div class='row'>";
  for (const Mistake& mistake : run.mistakes) {
    out << "\n<figure class='mistake' title='" << escaped(mistake.source) << "'>"
        << picture(mistake.image) << "<div>is <b>" << class_name(run, mistake.label)
        << "</b></div><div>" << fixed(100 * mistake.probability, 0) << "% <b>"
        << class_name(run, mistake.predicted) << "</b></div><div><small>"
        << escaped(mistake.source.substr(mistake.source.rfind('/') + 1))
        << "</small></div></figure>";
  }
  out << "</div>\n";
}

void write_report(const RunRecord& run) {
  std::ostringstream out;
  const std::string name = escaped(run.config.name);
  out << head << "<title>" << name << "</title><h1>" << name << "</h1><p>"
      << escaped(run.config.model.name) << " on " << escaped(run.device)
      << ". Best epoch: " << run.best_epoch << " of " << run.history.size();
  for (const EpochRecord& epoch : run.history) {
    if (epoch.epoch != run.best_epoch) continue;
    for (const auto& [key, value] : epoch.values) {
      if (key.starts_with("val_"))
        out << ", " << escaped(key) << " <b>" << fixed(value, 4) << "</b>";
    }
  }
  out << ".<h2>Curves</h2><p>Figures are the last epoch's. The dashed line marks the best."
      << "<div class='row'>" << charts(run) << "</div>\n";
  if (!run.confusion.empty()) write_classes(out, run);
  if (!run.mistakes.empty()) write_mistakes(out, run);
  if (!run.augmented.empty()) {
    out << "<h2>After augmentation</h2><p>Training images as the model saw them.<div class='row'>";
    for (const cv::Mat& image : run.augmented) out << picture(image) << "\n";
    out << "</div>\n";
  }
  out << "<h2>Config</h2><pre class='scroll'>" << escaped(to_yaml(run.config)) << "</pre></html>\n";
  write_file(run.folder / "report.html", {out.view()});
}

const bool added = add_observer({.after_run = write_report});

}  // namespace
}  // namespace kindling::report
