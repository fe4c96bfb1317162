// A task is one head of one stretch of places. No query of a stretch reads a key outside it, so a
// task alone writes its keys' gradients, and the threads cannot change a bit.
#include "cc/core/grids/attention.h"

#include <vector>

#include "cc/core/errors.h"
#include "cc/cpu/device.h"
#include "cc/cpu/simd/attention.h"

namespace tfso::cpu {
namespace {

// With a row twice, two tasks would write it, and another row would stay unwritten.
void RequireEachRowOnce(const Attention& attention) {
  std::vector<uint8_t> is_placed(attention.sites);
  for (int64_t place = 0; place < attention.sites; ++place) {
    const int64_t row = attention.order[place];
    TFSO_REQUIRE(row >= 0 && row < attention.sites && !is_placed[row],
                 "With `is_sorted`, `codes` must list each of the ", attention.sites,
                 " rows once, but entry ", place, " is ", row, ".");
    is_placed[row] = true;
  }
}

// A stretch is a patch. A sample's last whole patch also takes the places left over after it.
std::vector<Places> StretchesOf(const Attention& attention) {
  std::vector<Places> stretches;
  for (int64_t begin = 0, end = 0; begin < attention.sites; begin = end) {
    while (end < attention.sites && attention.SampleOf(end) == attention.SampleOf(begin)) ++end;
    for (int64_t at = begin; at < end; at = stretches.back().end) {
      const bool is_last = end - at < 2 * attention.patch_size;
      stretches.push_back({at, is_last ? end : at + attention.patch_size});
    }
  }
  return stretches;
}

enum Part { kQueries, kKeys, kValues };

// One thread's memory, and the moves between it and the tensors.
template <class T, class Real = RealOf<T>>
class Worker {
 public:
  Worker(Device& device, const Attention& attention)
      : attention_(attention), width_(RoundUp(attention.depth, simd_.lanes)) {
    const int64_t places = Min(attention.sites, 2 * attention.patch_size);
    for (Real** rows : {&keys_, &values_, &keys_grad_, &values_grad_}) {
      *rows = device.Scratch<Real>(places, width_);
    }
    for (Real** rows : {&tile_.queries, &tile_.result, &tile_.log_sums, &tile_.grad,
                        &tile_.query_rows, &tile_.grad_rows, &tile_.grad_dot_output}) {
      *rows = device.Scratch<Real>(simd_.tile, width_);
    }
    tile_.scores = device.Scratch<Real>(simd_.tile, 2 * kKeysAtOnce);
  }

  void Forward(Places stretch, int64_t head, T* output, Real* log_sums) {
    ForTiles(stretch, head, [&](int64_t first, const HeadKeys<Real>& keys) {
      simd_.forward(keys, tile_);
      for (int64_t q = 0; q < tile_.count; ++q) {
        Store(tile_.result + q, simd_.tile, 1, output + Head(first + q) * attention_.depth);
        log_sums[Head(first + q)] = tile_.log_sums[q];
      }
    });
  }

  void Backward(Places stretch, int64_t head, const AttentionGradArgs& args) {
    T* qkv_grad = static_cast<T*>(args.qkv_grad);
    std::fill_n(keys_grad_, stretch.count() * width_, Real{0});
    std::fill_n(values_grad_, stretch.count() * width_, Real{0});
    ForTiles(stretch, head, [&](int64_t first, const HeadKeys<Real>& keys) {
      LoadGradients(first, args);
      simd_.backward(keys, tile_);
      for (int64_t q = 0; q < tile_.count; ++q) {
        Store(tile_.result + q, simd_.tile, attention_.scale(),
              qkv_grad + Start(first + q, kQueries));
      }
    });
    // The keys' gradients were summed from queries that were scaled for scores.
    const Real key_scale = attention_.scale() / attention_.score_scale();
    for (int64_t i = 0; i < stretch.count(); ++i) {
      Store(keys_grad_ + i * width_, 1, key_scale, qkv_grad + Start(stretch.begin + i, kKeys));
      Store(values_grad_ + i * width_, 1, 1, qkv_grad + Start(stretch.begin + i, kValues));
    }
  }

 private:
  // The index of the current head of a place, among the heads of all rows.
  int64_t Head(int64_t place) const { return attention_.order[place] * attention_.heads + head_; }
  // Where its query, key or value starts in `qkv`.
  int64_t Start(int64_t place, Part part) const {
    return (attention_.order[place] * 3 + part) * attention_.channels() + head_ * attention_.depth;
  }

  void LoadRow(const T* from, Real scale, Real* row) const {
    for (int64_t c = 0; c < attention_.depth; ++c) row[c] = Real(from[c]) * scale;
    std::fill(row + attention_.depth, row + width_, Real{0});
  }

  void Store(const Real* from, int64_t step, Real scale, T* to) const {
    for (int64_t c = 0; c < attention_.depth; ++c) to[c] = T(from[c * step] * scale);
  }

  void Transpose(const Real* rows, Real* columns) const {
    for (int64_t c = 0; c < attention_.depth; ++c) {
      for (int64_t q = 0; q < simd_.tile; ++q) {
        columns[c * simd_.tile + q] = q < tile_.count ? rows[q * width_ + c] : 0;
      }
    }
  }

  // Loads the keys and values. Then it loads each tile's queries, and calls `body` with the tile's
  // first place and its keys.
  template <class Body>
  void ForTiles(Places stretch, int64_t head, Body body) {
    head_ = head;
    const T* qkv = static_cast<const T*>(attention_.qkv);
    for (int64_t i = 0; i < stretch.count(); ++i) {
      LoadRow(qkv + Start(stretch.begin + i, kKeys), 1, keys_ + i * width_);
      LoadRow(qkv + Start(stretch.begin + i, kValues), 1, values_ + i * width_);
    }
    for (int64_t first = stretch.begin; first < stretch.end; first += tile_.count) {
      const Places keys = attention_.KeysOf(first, stretch);
      tile_.count = Min(simd_.tile, keys.end - first);
      for (int64_t q = 0; q < tile_.count; ++q) {
        LoadRow(qkv + Start(first + q, kQueries), attention_.score_scale(),
                tile_.query_rows + q * width_);
      }
      Transpose(tile_.query_rows, tile_.queries);
      const int64_t at = (keys.begin - stretch.begin) * width_;
      body(first, {keys.count(), attention_.depth, width_, keys_ + at, values_ + at,
                   keys_grad_ + at, values_grad_ + at});
    }
  }

  void LoadGradients(int64_t first, const AttentionGradArgs& args) {
    std::fill_n(tile_.log_sums, simd_.tile, Real{0});
    std::fill_n(tile_.grad_dot_output, simd_.tile, Real{0});
    for (int64_t q = 0; q < tile_.count; ++q) {
      const int64_t start = Head(first + q) * attention_.depth;
      Real* grad = tile_.grad_rows + q * width_;
      LoadRow(static_cast<const T*>(args.grad) + start, 1, grad);
      for (int64_t c = 0; c < attention_.depth; ++c) {
        tile_.grad_dot_output[q] += grad[c] * Real(static_cast<const T*>(args.output)[start + c]);
      }
      tile_.log_sums[q] = static_cast<const Real*>(args.log_sums)[Head(first + q)];
    }
    Transpose(tile_.grad_rows, tile_.grad);
  }

  const AttentionLoops<Real>& simd_ = AttentionLoops<Real>::Get();
  const Attention attention_;
  const int64_t width_;
  int64_t head_ = 0;
  Real *keys_, *values_, *keys_grad_, *values_grad_;  // [places of the stretch, width_]
  QueryTile<Real> tile_{};
};

// Calls `body(worker, stretch, head)` for every task.
template <class T, class Body>
void ForTasks(Device& device, const Attention& attention, Body body) {
  RequireEachRowOnce(attention);
  const std::vector<Places> stretches = StretchesOf(attention);
  const int64_t tasks = stretches.size() * attention.heads;
  std::vector<Worker<T>> workers;
  for (int i = 0; i < device.Workers(tasks); ++i) workers.emplace_back(device, attention);
  device.ParallelFor(tasks, [&](int64_t task, int worker) {
    // Backwards, so that a sample's last stretch, which is its longest, starts early in each head.
    const Division at(task, stretches.size());
    body(workers[worker], stretches[stretches.size() - 1 - at.remainder], at.quotient);
  });
}

}  // namespace

void PatchAttention(Device& device, const Attention& attention, void* output, void* log_sums) {
  WithType(attention.dtype, [&](auto zero) {
    using T = decltype(zero);
    ForTasks<T>(device, attention, [&](Worker<T>& worker, Places stretch, int64_t head) {
      worker.Forward(stretch, head, static_cast<T*>(output), static_cast<RealOf<T>*>(log_sums));
    });
  });
}

void PatchAttentionGrad(Device& device, const AttentionGradArgs& args) {
  WithType(args.attention.dtype, [&](auto zero) {
    using T = decltype(zero);
    ForTasks<T>(device, args.attention, [&](Worker<T>& worker, Places stretch, int64_t head) {
      worker.Backward(stretch, head, args);
    });
  });
}

}  // namespace tfso::cpu
