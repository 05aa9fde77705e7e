// The registry of data sets.
#include <kindling/data/dataset.h>

#include <kindling/config/registry.h>

namespace kindling {

using DataSets = Registry<std::function<Data(const DataSpec&)>>;

bool register_data(const std::string& name, std::function<Data(const DataSpec&)> make) {
  return DataSets::add(name, std::move(make));
}

Data make_data(const DataSpec& spec) {
  const DataConfig& config = spec.config.data;
  Data data = DataSets::find("data set", config.name)(spec);
  config.options.reject_unread();
  if (!data.train || !data.val || data.train->size() == 0 || data.val->size() == 0) {
    throw Error("the data set '", config.name, "' needs samples both for training and validation");
  }
  return data;
}

}  // namespace kindling
