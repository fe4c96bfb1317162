// Boxes are sorted by score, and decided in rounds of up to 1,024 from each sample. A round first
// compares its boxes in parallel, with those kept so far and with each other. A warp then walks
// through them in order, on bits alone. So the memory grows with the boxes, and not their square.
#include "cc/core/boxes/nms.h"
#include "gpu/grids/grid.cuh"
#include "gpu/sort.h"
#include "gpu/warp.cuh"

namespace tfso::gpu {
namespace {

// Each lane of the deciding warp holds one word, with a bit for each of 32 boxes.
constexpr int64_t kWordBits = 32;
constexpr int64_t kMostInRound = kLanes * kWordBits;

// All rows, sample by sample, and within a sample best first. Those that are no candidate go last.
const int64_t* RankRows(Device& device, NmsProblem problem) {
  const int64_t total = problem.batch * problem.count;
  uint64_t* keys = device.Scratch<uint64_t>(total);
  int64_t* rows = device.Scratch<int64_t>(total);
  ForEach(device, total, [=] __device__(int64_t row) {
    keys[row] = problem.IsCandidate(row) ? problem.RankKey(row) : ~uint64_t{0};
    rows[row] = row;
  });
  const int64_t* by_score = SortPairs(device, keys, rows, total, 64).values;
  if (problem.batch == 1) return by_score;
  ForEach(device, total, [=] __device__(int64_t i) { keys[i] = by_score[i] / problem.count; });
  return SortPairs(device, keys, by_score, total, BitWidth(problem.batch - 1)).values;
}

template <class Shape>
struct Ranked {
  Bounds bounds;
  int64_t label;
  bool is_candidate, can_clash;
  Shape shape;
};

// What the rounds have found. A rank counts within its sample.
struct Progress {
  int64_t max_output;
  int64_t words;        // A round has kWordBits times as many boxes.
  int64_t* kept;        // [batch, max_output]: ranks.
  int64_t* kept_count;  // [batch]
  int64_t* most_kept;   // By any sample.
  // These two are about the current round.
  unsigned* removed;  // [batch, words]: the boxes that are out before it is walked.
  unsigned* removes;  // [batch, boxes, words]: the later ones that each box removes, if it is kept.
};

template <class Shape>
__device__ bool Removes(const NmsProblem& problem, const Ranked<Shape>& kept,
                        const Ranked<Shape>& box) {
  return kept.can_clash && box.can_clash && kept.label == box.label &&
         kept.bounds.Meets(box.bounds) && problem.IsTooMuch(IouOf(kept.shape, box.shape));
}

// A thread has one box and one word. It also takes that word's share of the kept boxes.
template <class Shape>
void CompareRound(Device& device, NmsProblem problem, const Ranked<Shape>* ranked,
                  Progress progress, int64_t first_rank) {
  const int64_t words = progress.words;
  ForEach(device, problem.batch * words * kWordBits * words, [=] __device__(int64_t i) {
    const Division word(i, words);
    const Division box(word.quotient, words * kWordBits);
    const int64_t sample = box.quotient;
    const int64_t kept_count = progress.kept_count[sample];
    const Ranked<Shape>* of_sample = ranked + sample * problem.count;
    const int64_t rank = first_rank + box.remainder;

    bool is_out =
        rank >= problem.count || !of_sample[rank].is_candidate || kept_count == problem.max_output;
    const bool can_clash = !is_out && of_sample[rank].can_clash;
    for (int64_t k = word.remainder; can_clash && k < kept_count && !is_out; k += words) {
      const int64_t kept_rank = progress.kept[sample * problem.max_output + k];
      is_out = Removes(problem, of_sample[kept_rank], of_sample[rank]);
    }
    if (is_out) {
      atomicOr(progress.removed + sample * words + box.remainder / kWordBits,
               1u << box.remainder % kWordBits);
      return;
    }
    const int64_t word_start = first_rank + word.remainder * kWordBits;
    const int64_t word_end = Min(problem.count, word_start + kWordBits);
    unsigned bits = 0;
    for (int64_t later = Max(word_start, rank + 1); can_clash && later < word_end; ++later) {
      if (Removes(problem, of_sample[rank], of_sample[later])) bits |= 1u << (later - word_start);
    }
    progress.removes[i] = bits;
  });
}

struct Round {
  Progress progress;
  int64_t first_rank;
};

// One warp for each sample. It leaves `removed` cleared for the next round.
__global__ void __launch_bounds__(kLanes) DecideRound(Round round) {
  const Progress& progress = round.progress;
  const int64_t sample = blockIdx.x;
  const int64_t lane = threadIdx.x;
  const int64_t words = progress.words;
  const bool has_word = lane < words;
  const unsigned* removes = progress.removes + sample * words * kWordBits * words;
  unsigned undecided = has_word ? ~progress.removed[sample * words + lane] : 0;
  if (has_word) progress.removed[sample * words + lane] = 0;

  int64_t kept_count = progress.kept_count[sample];
  __syncwarp();  // Every lane reads the count before lane 0 writes it. A ballot orders no memory.
  unsigned lanes_left = __ballot_sync(kAllLanes, undecided != 0);
  for (; lanes_left != 0 && kept_count < progress.max_output; ++kept_count) {
    const int word = __ffs(lanes_left) - 1;
    const int bit = __ffs(__shfl_sync(kAllLanes, undecided, word)) - 1;
    const int64_t box = word * kWordBits + bit;
    if (lane == word) {
      progress.kept[sample * progress.max_output + kept_count] = round.first_rank + box;
      undecided &= ~(1u << bit);
    }
    if (has_word) undecided &= ~removes[box * words + lane];
    lanes_left = __ballot_sync(kAllLanes, undecided != 0);
  }
  if (lane == 0) {
    progress.kept_count[sample] = kept_count;
    Raise(progress.most_kept, kept_count);
  }
}

template <class Shape>
Progress Suppress(Device& device, NmsProblem problem, const int64_t* rows) {
  Ranked<Shape>* ranked = device.Scratch<Ranked<Shape>>(problem.batch, problem.count);
  ForEach(device, problem.batch * problem.count, [=] __device__(int64_t i) {
    Shape shape;
    ReadBox(problem.boxes, rows[i], shape);
    ranked[i] = {BoundsOf(shape), problem.ClassOf(rows[i]), problem.IsCandidate(rows[i]),
                 CanClash(problem, shape), shape};
  });

  const int64_t words = CeilDiv(Min(problem.count, kMostInRound), kWordBits);
  int64_t* counts = device.Scratch<int64_t>(problem.batch + 1);
  const Progress progress{problem.max_output,
                          words,
                          device.Scratch<int64_t>(problem.batch, problem.max_output),
                          counts,
                          counts + problem.batch,
                          device.Scratch<unsigned>(problem.batch, words),
                          device.Scratch<unsigned>(problem.batch, words * kWordBits * words)};
  device.Zero(counts, (problem.batch + 1) * sizeof(int64_t));
  device.Zero(progress.removed, problem.batch * words * sizeof(unsigned));
  for (int64_t first_rank = 0; first_rank < problem.count; first_rank += kMostInRound) {
    CompareRound(device, problem, ranked, progress, first_rank);
    Launch(device, DecideRound, problem.batch, kLanes, Round{progress, first_rank});
  }
  return progress;
}

}  // namespace

void Nms(Device& device, const NmsProblem& problem, const AllocateIndices& allocate) {
  const int64_t* rows = RankRows(device, problem);
  const Progress progress = problem.boxes.columns == 4
                                ? Suppress<Box<double>>(device, problem, rows)
                                : Suppress<RotatedBox<double>>(device, problem, rows);
  const int64_t width = Fetch(device, progress.most_kept);
  int64_t* output = allocate(width);
  const int64_t count = problem.count;
  ForEach(device, problem.batch * width, [=] __device__(int64_t i) {
    const Division place(i, width);
    const int64_t sample = place.quotient;
    if (place.remainder >= progress.kept_count[sample]) {
      output[i] = -1;
      return;
    }
    const int64_t rank = progress.kept[sample * progress.max_output + place.remainder];
    output[i] = rows[sample * count + rank] - sample * count;
  });
}

}  // namespace tfso::gpu
