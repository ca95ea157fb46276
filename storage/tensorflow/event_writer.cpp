// An event file is TFRecords of TensorFlow's `Event` messages.
#include <actorflow/event_writer.hpp>

#include <fcntl.h>

#include <mutex>
#include <protozero/pbf_writer.hpp>

#include "schema/fail.hpp"
#include "storage/file.hpp"
#include "storage/tensorflow/checksum.hpp"
#include "storage/tensorflow/summaries.hpp"

namespace actorflow {
namespace {

enum EventField : protozero::pbf_tag_type {
  time_field = 1,
  step_field = 2,
  version_field = 3,
  graph_field = 4,
  summary_field = 5,
  session_field = 7,
};

double seconds_since_1970() {
  return std::chrono::duration<double>{std::chrono::system_clock::now().time_since_epoch()}.count();
}

/// TensorBoard reads a folder's files in the order of their names.
std::filesystem::path new_path(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::unavailable, "cannot create {}: {}", folder.string(), error.message());
  return folder / fmt::format("events.out.tfevents.{:.6f}.actorflow", seconds_since_1970());
}

void append_checked(std::string& record, std::string_view bytes) {
  const uint32_t checksum = tensorflow::Checksum{}.add(bytes).masked();
  record.append(bytes).append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

}  // namespace

class EventWriter::File {
 public:
  explicit File(const std::filesystem::path& folder)
      : path_{new_path(folder)}, descriptor_{path_, O_WRONLY | O_CREAT | O_APPEND} {}

  void write(int64_t step, EventField field, std::string_view content) {
    std::string event;
    protozero::pbf_writer fields{event};
    fields.add_double(time_field, seconds_since_1970());
    fields.add_int64(step_field, step);
    fields.add_bytes(field, content.data(), content.size());
    const uint64_t size = event.size();
    std::string record;
    append_checked(record, {reinterpret_cast<const char*>(&size), sizeof size});
    append_checked(record, event);
    const std::lock_guard lock{mutex_};
    write_all(descriptor_, record, path_);
  }

 private:
  std::filesystem::path path_;
  FileDescriptor descriptor_;
  std::mutex mutex_;
};

EventWriter::EventWriter(const std::filesystem::path& folder, int64_t first_step)
    : file_{std::make_shared<File>(folder)} {
  constexpr std::string_view session_starts = "\x08\x01";
  file_->write(0, version_field, "brain.Event:2");
  file_->write(first_step, session_field, session_starts);
}

void EventWriter::scalar(std::string_view tag, double value, int64_t step) const {
  file_->write(step, summary_field, tensorflow::encode_scalar(tag, value));
}

void EventWriter::histogram(std::string_view tag, const Tensor& values, int64_t step) const {
  file_->write(step, summary_field, tensorflow::encode_histogram(tag, values));
}

void EventWriter::images(std::string_view tag, const Tensor& images, int64_t step,
                         int64_t most) const {
  file_->write(step, summary_field, tensorflow::encode_images(tag, images, most));
}

void EventWriter::add(const Tensor& summary, int64_t step) const {
  file_->write(step, summary_field, summary.item<std::string>());
}

void EventWriter::graph(const GraphDef& def) const {
  std::string bytes;
  protozero::pbf_writer graph{bytes};
  for (const NodeDef& node : def.nodes) {
    protozero::pbf_writer fields{graph, 1};
    fields.add_string(1, node.name);
    fields.add_string(2, node.op);
    for (const TensorName& input : node.inputs) fields.add_string(3, input.to_string());
    for (const std::string& input : node.control_inputs) fields.add_string(3, "^" + input);
    if (!node.device.empty()) fields.add_string(4, node.device);
  }
  file_->write(0, graph_field, bytes);
}

}  // namespace actorflow
