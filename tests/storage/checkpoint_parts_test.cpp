#include "storage/checkpoint_parts.hpp"

#include <thread>

#include "storage/part_store.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t run = ~uint64_t{0};
const std::array<TaskName, 2> servers{{{"ps", 0}, {"ps", 1}}};

Checkpoint part_at(int64_t step, int task) {
  return {.step = step,
          .variables = {{"w" + std::to_string(task), random_tensor({100}, 2 * step + task)}},
          .state = {{"random/noise", Tensor::scalar<uint64_t>(9 - task)}}};
}

NamedTensors variables_at(int64_t step) {
  NamedTensors all = part_at(step, 0).variables;
  all.merge(part_at(step, 1).variables);
  return all;
}

/// Saves as a session on two servers does.
struct PartedFolder {
  void save(int64_t step) {
    const PartId id{run, static_cast<uint64_t>(step)};
    std::vector<PartEntry> parts;
    for (const int task : {0, 1})
      parts.push_back(
          {servers.at(task), id, stores.at(task).save({part_at(step, task)}, id).tensor_bytes()});
    Checkpoint list{.step = step, .metadata = {{"note", step}}};
    set_parts(list.metadata, parts);
    store.save(list);
    std::vector<uint64_t> saves;
    for (const PartEntry& part : store.parts_in_use()) saves.push_back(part.id.save);
    for (PartStore& parts_store : stores) parts_store.keep_only(run, saves);
  }
  std::optional<Checkpoint> restore() {
    return store.restore([this](Checkpoint& checkpoint) { join_parts(folder, checkpoint); });
  }

  Scratch scratch;
  fs::path folder = scratch / "run";
  fs::path second = part_folder(folder, servers[1]);
  std::string warnings;
  CheckpointStore store{folder, 2, [this](const std::string& text) { warnings += text; }};
  std::array<PartStore, 2> stores{{{part_folder(folder, servers[0]), {}}, {second, {}}}};
};

TEST_CASE_METHOD(PartedFolder, "a checkpoint in parts is read as one, and old parts are dropped") {
  stores[1].save({part_at(1, 1)}, {.run = 5, .save = 1});
  for (const int64_t step : {1, 2, 3}) save(step);

  const Checkpoint read = read_checkpoint(folder);
  CHECK(read.variables == variables_at(3));
  CHECK(read.state.at("random/noise").item<uint64_t>() == 9);
  CHECK(read.metadata == Attrs{{"note", int64_t{3}}});
  CHECK(read_checkpoint(folder, {.step = 2}).variables == variables_at(2));
  CHECK(list_checkpoints(folder).back().bytes == 2 * (800 + 8));
  CHECK(verify_checkpoints(folder).back().damage.empty());

  CHECK(error_of([&] {
          read_part(folder, {servers[1], {run, 1}});
        }).code() == ErrorCode::not_found);
  CHECK(read_part(folder, {servers[1], {5, 1}}).variables == part_at(1, 1).variables);
  CHECK(table_files(second).size() == 3);
  CHECK(error_of([&] { PartStore{second, {}}; }).code() == ErrorCode::unavailable);
}

TEST_CASE_METHOD(PartedFolder, "a damaged part is damage to its checkpoint") {
  for (const int64_t step : {1, 2}) save(step);
  const fs::path file = table_files(second).back();
  SECTION("a changed byte") { flip_byte(file, 100); }
  SECTION("deleted") { fs::remove(file); }

  CHECK_THAT(verify_checkpoints(folder).back().damage, Contains("ps:1") && Contains(file));
  CHECK(read_checkpoint(folder).variables == variables_at(1));
  CHECK(restore()->variables == variables_at(1));
  CHECK_THAT(warnings, Contains("ps:1") && Contains("falling back to step 1"));
  save(3);
  CHECK(list_checkpoints(folder).front().step == 1);
  CHECK(list_checkpoints(second).size() == 2);
}

TEST_CASE_METHOD(PartedFolder, "a damaged part does not keep others from being saved") {
  for (uint64_t save = 1; save <= 6; ++save) {
    stores[1].save({part_at(1, 1)}, {run, save});
    CHECK(read_part(folder, {servers[1], {run, save}}).variables == part_at(1, 1).variables);
    flip_byte(table_files(second).back(), 100);
  }
}

TEST_CASE_METHOD(PartedFolder, "a part that is elsewhere is asked for, and nothing is deleted") {
  for (const int64_t step : {1, 2}) save(step);
  fs::rename(second, scratch / "elsewhere");

  const Error error = error_of([&] { read_checkpoint(folder); });
  CHECK(error.code() == ErrorCode::not_found);
  CHECK_THAT(error.what(), Contains("step 2") && Contains("ps:1") && Contains("copy tasks/ps-1") &&
                               Contains(second));
  CHECK(verify_checkpoints(folder).back().damage == error.what());
  CHECK(list_checkpoints(folder).back().damage.empty());
  CHECK(parts_of(read_without_parts(folder).metadata).size() == 2);
  CHECK(error_of([&] { restore(); }).code() == ErrorCode::not_found);

  fs::rename(scratch / "elsewhere", second);
  save(3);
  CHECK(read_checkpoint(folder, {.step = 2}).variables == variables_at(2));
}

TEST_CASE_METHOD(PartedFolder, "a checkpoint in parts is read while a job saves and drops them") {
  save(0);
  std::atomic<int64_t> saved{0};
  const std::jthread writer{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested() && saved < 200; ++saved) save(saved + 1);
  }};
  while (saved < 30) {
    const int64_t at_least = saved;
    const Checkpoint read = read_checkpoint(folder);
    REQUIRE(read.step >= at_least);
    REQUIRE(read.variables == variables_at(read.step));
    for (const CheckpointInfo& info : verify_checkpoints(folder)) REQUIRE(info.damage == "");
  }
}

TEST_CASE("only a manifest that lists parts has the later format version") {
  CHECK(Manifest{}.to_bytes().at(8) == 1);
  PartedFolder saved;
  saved.save(1);
  CHECK_THAT(contents_of(table_files(saved.folder).back()), Contains("AFCHECK\n\2"));
}

}  // namespace
}  // namespace actorflow::test
