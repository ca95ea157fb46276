// Builds a model, trains it, saves it, restores it and predicts: embedding [FOLDER]
#include <unistd.h>

#include <actorflow/actorflow.hpp>
#include <iostream>
#include <random>

using namespace actorflow;

namespace {

/// Tells whether a point is inside a circle.
struct Classifier {
  Graph graph;
  Output points = graph.placeholder<float>("points", {any, 2});
  Output labels = graph.placeholder<int64_t>("labels", {any});
  Output logits = nn::dense(relu(nn::dense(points, 32)), 2);
  Output classes = argmax(logits, 1);
  Output loss = mean(softmax_cross_entropy(logits, labels));
  Operation train = Adam{.learning_rate = 0.02}.minimize(loss);
};

void train_and_save(const std::filesystem::path& folder) {
  const Classifier model;
  Session session{model.graph, {.checkpoints = folder}};
  std::mt19937 random{1};
  std::uniform_real_distribution<float> coordinate{-1, 1};
  constexpr int64_t batch = 64;
  std::vector<float> points(2 * batch);
  std::vector<int64_t> labels(batch);
  for (int step = 0; step < 500; ++step) {
    for (int64_t i = 0; i < batch; ++i) {
      const float x = points[2 * i] = coordinate(random);
      const float y = points[2 * i + 1] = coordinate(random);
      labels[i] = x * x + y * y < 0.5F ? 1 : 0;
    }
    // The step reads these vectors where they are.
    session.run({{model.points, Tensor::borrow(DType::float32, {batch, 2}, points.data())},
                 {model.labels, Tensor::borrow(DType::int64, {batch}, labels.data())}},
                {}, {model.train});
  }
  session.save();
  session.wait_for_save();
}

bool restore_and_predict(const std::filesystem::path& folder) {
  const Classifier model;
  Session session{model.graph, {.checkpoints = folder}};
  const Tensor points = Tensor::of<float>({0, 0, 0.9F, 0.9F, -0.2F, 0.3F, -1, 0.1F}, {4, 2});
  const auto [inside] = session.run({{model.points, points}}, {model.classes});
  std::cout << "restored step " << session.step() << "; inside: " << inside.to_string() << '\n';
  return inside == Tensor::of<int64_t>({1, 0, 1, 0});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::filesystem::path folder =
      argc > 1 ? argv[1]
               : std::filesystem::temp_directory_path() / ("embedding-" + std::to_string(getpid()));
  train_and_save(folder);
  const bool is_right = restore_and_predict(folder);
  if (argc <= 1) std::filesystem::remove_all(folder);
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
