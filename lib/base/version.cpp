#include <nodegauge/version.hpp>

namespace nodegauge {

std::string_view version() { return NODEGAUGE_VERSION; }

}  // namespace nodegauge
