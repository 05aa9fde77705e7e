// The order of the self-test: diagnose, set up, prove. What depends on a failure is skipped.
#include <kindling/doctor/program/selftest.h>

#include <algorithm>
#include <iostream>

#include <kindling/doctor/driver.h>
#include <kindling/doctor/program/health.h>
#include <kindling/doctor/program/probes.h>
#include <kindling/doctor/program/project.h>
#include <kindling/doctor/program/proofs.h>
#include <kindling/doctor/program/software.h>

namespace kindling::doctor {
namespace {

const auto* const build_id = "libtorch-build";

class Selftest {
 public:
  explicit Selftest(const Options& options)
      : options_(options), project_(options), report_(options) {}

  bool run() {
    try {
      diagnose();
      if (!options_.doctor) prove();
    } catch (const std::runtime_error& error) {
      report_.add(failure("selftest", {"doctor-error", error.what()}));
    }
    const bool listed = choice_ && !choice_->build.own && is_listed(choice_->build.torch);
    report_.finish({.device = on_gpu_ ? "cuda" : "cpu",
                    .gpus = machine_.cuda.gpus,
                    .recommended = recommend(
                        machine_, listed ? choice_->build.torch : version_table().default_torch),
                    .checks = {}});
    return report_.ok();
  }

 private:
  bool stressing() const { return options_.full || options_.burn > 0; }
  std::string gpu_device() const { return options_.device == "auto" ? "cuda" : options_.device; }

  /// The driver takes tenths of a second to answer, and the proofs as long to load, so both start
  /// at once. If the diagnosis then fails, the proofs are discarded.
  void start_early() {
    if (options_.doctor || stressing() || options_.device == "cpu") return;
    if (!project_.settled() || !hints_at_gpu(machine_.host)) return;
    early_failure_ = project_.update(false);
    if (!early_failure_) early_proofs_.emplace(project_.proofs(), gpu_device(), options_);
  }

  void diagnose() {
    DriverProbe probe;
    machine_.host = read_host(options_.sysroot);
    start_early();
    software_ = find_software(options_.sysroot);
    auto driver = probe.finish(machine_);
    if (driver.status == Status::skip && options_.device.starts_with("cuda")) {
      driver = judge_driver(machine_);
    }
    on_gpu_ = options_.device != "cpu" && driver.status != Status::skip;
    if (!on_gpu_ && driver.status == Status::fail) {
      driver = skipped(driver.id, "not needed with --device cpu; " + driver.summary);
    }
    choice_ = project_.choose(machine_);

    report_.add(judge_system(machine_));
    report_.add(driver);
    if (on_gpu_ && report_.ok()) check_gpus();
    if (!report_.ok()) {
      report_.add(skipped(build_id, "needs a working GPU"));
    } else if (choice_) {
      check_build(*choice_);
    } else if (options_.doctor) {
      report_.add(skipped(build_id, "your own LibTorch is examined when ./selftest sets it up"));
    }
    report_.add(judge_software(machine_, software_));
  }

  /// The N of --device cuda:N.
  std::optional<int> named_gpu() const {
    const auto number = capture(options_.device, ":(.*)");
    if (number.empty()) return std::nullopt;
    return static_cast<int>(to_number(number));
  }

  void check_gpus() {
    const auto& gpus = machine_.cuda.gpus;
    Strings lines;
    for (int index = 0; const auto& gpu : gpus) {
      lines.push_back(describe_gpu(machine_, index++) + ", " + gibibytes(gpu.memory));
    }
    if (named_gpu() >= std::ssize(gpus)) {
      report_.add(failure(
          "gpus", {"visible-devices-wrong",
                   "there is no " + options_.device + ", only\n" + join(lines, "\n"),
                   "GPUs count from 0 within CUDA_VISIBLE_DEVICES: ./selftest --device cuda:0"}));
      return;
    }
    report_.add(passed("gpus", join(lines, "\n")));
    report_.add(judge_availability(machine_.nvml));
  }

  void check_build(const Choice& choice) {
    const auto& [build, origin, record] = choice;
    if (!on_gpu_) {
      report_.add(passed(build_id, build.str() + ", " + origin));
      return;
    }
    auto check = judge_build(machine_, build, origin);
    const auto served = gpus_served(machine_, build);
    if (const auto gpu = named_gpu()) {
      if (std::ranges::count(served, *gpu) == 0) check.status = Status::fail;
    } else if (served.size() < machine_.cuda.gpus.size()) {
      for (const int index : served) some_gpus_.push_back("cuda:" + std::to_string(index));
    }
    report_.add(check);
    if (report_.ok()) report_.add(compare_cuda_versions(machine_, software_, build));
  }

  void set_up() {
    const auto configured = project_.configured();
    const bool changed = !project_.settled() ||
                         (choice_ && (!configured || configured->str() != choice_->build.str()));
    if (choice_) project_.record(*choice_);
    auto fault = early_failure_;
    if (changed || (!early_proofs_ && !early_failure_)) {
      early_proofs_.reset();
      fault = project_.update(changed);
    }
    if (fault) {
      report_.add(*fault);
    } else if (const auto own = project_.configured(); own && !choice_) {
      check_build({*own, "your own"});
    }
  }

  void prove() {
    if (report_.ok()) set_up();
    if (!report_.ok()) {
      report_.add(skipped("proofs", "they need what failed above"));
      return;
    }
    const auto watch = [this] { watch_gpus(); };
    if (!some_gpus_.empty()) early_proofs_.reset();
    if (early_proofs_) {
      early_proofs_->report_to(report_, watch);
      return;
    }
    for (const auto& device :
         some_gpus_.empty() ? Strings{on_gpu_ ? gpu_device() : "cpu"} : some_gpus_) {
      Proofs(project_.proofs(), device, options_).report_to(report_, watch);
    }
    if (on_gpu_ && stressing()) {
      samples_.push_back(sample_nvml());
      report_.add(judge_health(samples_));
    }
    if (options_.full)
      report_.add(try_nvcc(software_, on_gpu_ ? machine_.cuda.gpus : std::vector<Gpu>{}));
  }

  void watch_gpus() {
    if (!on_gpu_ || !stressing() || !machine_.nvml.works()) return;
    const auto& sample = samples_.emplace_back(sample_nvml());
    if (options_.burn == 0) return;
    Strings loads;
    std::ranges::transform(sample.gpus, std::back_inserter(loads), describe_load);
    std::cerr << "      " << join(loads, " | ") << '\n';
  }

  Options options_;
  Project project_;
  Report report_;
  Machine machine_;
  Software software_;
  std::optional<Choice> choice_;
  bool on_gpu_ = false;
  Strings some_gpus_;  ///< The devices to prove one by one, where the build leaves a GPU out.
  std::optional<Proofs> early_proofs_;
  std::optional<Check> early_failure_;
  std::vector<Nvml> samples_;
};

}  // namespace

int selftest(const Options& options) { return Selftest(options).run() ? 0 : 1; }

int print_choice(const Options& options) {
  Machine machine{.host = read_host(options.sysroot), .cuda = {}, .nvml = {}};
  const auto driver = DriverProbe().finish(machine);
  const Project project(options);
  const auto choice = project.choose(machine);
  if (!choice) throw std::invalid_argument("--choose needs --source, and no --libtorch");

  // A CPU build, or a broken driver, is worth a word but need not stop a build.
  auto check = passed(build_id, choice->build.str() + ", " + choice->origin);
  if (options.device != "cpu" && driver.status == Status::fail) {
    std::cerr << redact(render(driver, false)) << '\n';
  } else if (options.device != "cpu" && driver.status != Status::skip) {
    check = judge_build(machine, choice->build, choice->origin);
    if (choice->build.cuda == "cpu") check.status = Status::warn;
  }
  std::cerr << redact(render(check, false)) << '\n';
  if (check.status == Status::fail) return 1;
  project.record(*choice);
  std::cout << choice->build.str() << '\n';
  return 0;
}

}  // namespace kindling::doctor
