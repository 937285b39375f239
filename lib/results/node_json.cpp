#include "results/node_json.hpp"

#include <concepts>
#include <type_traits>
#include <utility>

#include "base/number_list.hpp"

namespace nodegauge::results {
namespace {

// One list of fields for each record serves both reading and writing.

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

void fields(Is<Cpu> auto& cpu, auto&& field) {
  field("model", cpu.model);
  field("sockets", cpu.sockets);
  field("cores", cpu.cores);
  field("governor", cpu.governor);
}

void fields(Is<NumaNode> auto& numa, auto&& field) {
  field("id", numa.id);
  field("cpus", numa.cpus);
  field("memory_bytes", numa.memory_bytes);
  field("distances", numa.distances);
}

void fields(Is<Pcie> auto& pcie, auto&& field) {
  field("card_gen", pcie.card_gen);
  field("card_width", pcie.card_width);
  field("slot_gen", pcie.slot_gen);
  field("slot_width", pcie.slot_width);
  field("root_port", pcie.root_port);
}

void fields(Is<Gpu> auto& gpu, auto&& field) {
  field("index", gpu.index);
  field("model", gpu.model);
  field("uuid", gpu.uuid);
  field("pci", gpu.pci);
  field("numa", gpu.numa);
  field("compute_capability", gpu.compute_capability);
  field("host_link", gpu.host_link);
  field("memory_bytes", gpu.memory_bytes);
  field("multiprocessors", gpu.multiprocessors);
  field("max_sm_mhz", gpu.max_sm_mhz);
  field("power_limit_watts", gpu.power_limit_watts);
  field("default_power_limit_watts", gpu.default_power_limit_watts);
  field("persistence_mode", gpu.persistence_mode);
  field("exclusive_process", gpu.exclusive_process);
  field("mig", gpu.mig);
  field("other_processes", gpu.other_processes);
  field("nvlinks_active", gpu.nvlinks_active);
  field("pcie", gpu.pcie);
}

void fields(Is<Link> auto& link, auto&& field) {
  field("name", link.name);
  field("kind", link.kind);
  field("up", link.up);
  field("bits_per_second", link.bits_per_second);
}

void fields(Is<Mount> auto& mount, auto&& field) {
  field("label", mount.label);
  field("directory", mount.directory);
  field("path", mount.path);
  field("type", mount.type);
  field("source", mount.source);
  field("options", mount.options);
  field("transport", mount.transport);
  field("shared", mount.shared);
}

void fields(Is<Job> auto& job, auto&& field) {
  field("scheduler", job.scheduler);
  field("id", job.id);
  field("cpus", job.cpus);
  field("cores", job.cores);
  field("cpu_quota", job.cpu_quota);
  field("memory_bytes", job.memory_bytes);
  field("numa", job.numa);
}

void fields(Is<NoGpus> auto& none, auto&& field) {
  field("error", none.error);
  field("reason", none.reason);
}

void fields(Is<Node> auto& node, auto&& field) {
  field("name", node.name);
  field("type", node.type);
  field("kernel", node.kernel);
  field("driver", node.driver);
  field("virtual", node.is_virtual);
  field("iommu", node.iommu);
  field("cpu", node.cpu);
  field("numa", node.numa);
  field("gpus_installed", node.gpus_installed);
  field("gpus", node.gpus);
  field("no_gpus", node.no_gpus);
  field("links", node.links);
  field("mounts", node.mounts);
  field("job", node.job);
  field("overrides", node.overrides);
}

template <class T>
concept Record = requires(T& record) { fields(record, [](const char*, auto&) {}); };

struct Writer {
  template <class T>
    requires std::is_arithmetic_v<T>
  static Value write(T number) {
    return number;
  }
  template <class Tag>
  static Value write(Id<Tag> id) {
    return id.value;
  }
  static Value write(const std::string& text) { return text.empty() ? Value() : text; }
  static Value write(const CpuSet& cpus) { return write(format_number_list(cpus)); }
  static Value write(const Facts& facts) { return facts.empty() ? Value() : facts; }
  template <class T>
  static Value write(const std::optional<T>& value) {
    return value ? write(*value) : Value();
  }
  template <class T>
  static Value write(const std::vector<T>& items) {
    if (items.empty() && !Record<T>) return {};
    Value::List list;
    for (const T& item : items) list.push_back(write(item));
    return list;
  }
  static Value write(const Record auto& record) {
    Facts facts;
    fields(record, [&](const char* name, const auto& member) { facts.set(name, write(member)); });
    return write(facts);
  }
};

/// Each `read` returns whether the value was of the target's kind.
struct Reader {
  template <class T>
  static bool take(std::optional<T> found, T& target) {
    if (found) target = std::move(*found);
    return found.has_value();
  }
  static bool read(const Value& value, bool& flag) { return take(value.flag(), flag); }
  static bool read(const Value& value, double& number) { return take(value.number(), number); }
  static bool read(const Value& value, std::string& text) { return take(value.text(), text); }
  template <std::integral T>
  static bool read(const Value& value, T& number) {
    const auto found = value.integer();
    if (!found || *found < 0 || !std::in_range<T>(*found)) return false;
    number = static_cast<T>(*found);
    return true;
  }
  template <class Tag>
  static bool read(const Value& value, Id<Tag>& id) {
    return read(value, id.value);
  }
  static bool read(const Value& value, CpuSet& cpus) {
    return take(parse_number_list(value.text().value_or("")), cpus);
  }
  static bool read(const Value& value, Facts& facts) {
    facts = value.facts();
    return value.is_facts();
  }
  template <class T>
  static bool read(const Value& value, std::optional<T>& target) {
    if (T found{}; read(value, found)) target = found;
    return target.has_value();
  }
  template <class T>
  static bool read(const Value& value, std::vector<T>& items) {
    for (const Value& item : value.list()) {
      if (T found{}; read(item, found)) items.push_back(std::move(found));
    }
    return value.is_list();
  }
  static bool read(const Value& value, Record auto& record) {
    fields(record, [&](const char* name, auto& member) { read(value[name], member); });
    return value.is_facts();
  }
};

}  // namespace

Value to_value(const Node& node) { return Writer::write(node); }

Node node_from(const Value& value) {
  Node node;
  Reader::read(value, node);
  return node;
}

}  // namespace nodegauge::results
