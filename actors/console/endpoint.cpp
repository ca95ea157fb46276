#include "actors/console/endpoint.hpp"

#include <sys/stat.h>

#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow {

std::string endpoint_address(const std::filesystem::path& folder, int place) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) fail_from_errno("find", folder);
  return fmt::format("@actorflow/{}/{}/{}", status.st_dev, status.st_ino, place);
}

ConsoleEndpoint::ConsoleEndpoint(const std::filesystem::path& folder, bool is_task, Handler handler,
                                 const WarningHandler& warn)
    : messenger_{
          {[handler = std::move(handler)](const LinkPtr& /*link*/, const WireMessage& request) {
             return handler(request);
           },
           [](const LinkPtr& /*link*/, const WireMessage& /*notice*/) {},
           [](const LinkPtr& /*link*/, const Error& /*reason*/) {}}} {
  constexpr size_t most_message_bytes = size_t{1} << 30;
  const int last = is_task ? endpoint_places - 1 : 0;
  for (int place = is_task ? 1 : 0; place <= last; ++place) {
    try {
      messenger_.go_online(
          {.listen = endpoint_address(folder, place), .most_message_bytes = most_message_bytes});
      return;
    } catch (const Error& error) {
      if (place == last && warn)
        warn(fmt::format("no shell can attach through {}: {}", folder.string(), error.what()));
    }
  }
}

}  // namespace actorflow
