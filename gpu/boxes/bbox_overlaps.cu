#include "cc/core/boxes/bbox_overlaps.h"
#include "gpu/launch.cuh"

namespace tfso::gpu {
namespace {

template <class Real>
struct BoxSets {
  BoxLayout layout;
  Real offset;
  const Box<Real>* first;
  const Box<Real>* second;

  // The first box of one side in a batch of the output.
  __device__ const Box<Real>* Of(int side, int64_t batch) const {
    return (side ? second : first) + layout.batches.Operand(side, batch) * layout.count[side];
  }
};

template <class T, class Real = RealOf<T>>
const Box<Real>* Measure(Device& device, BboxOverlapsArgs args, int side) {
  const int64_t count = args.layout.batches.Count(side) * args.layout.count[side];
  const T* corners = static_cast<const T*>(args.boxes[side]);
  Box<Real>* measured = device.Scratch<Box<Real>>(count);
  ForEach(device, count, [=] __device__(int64_t i) {
    const T* in = corners + 4 * i;
    measured[i] = boxes::Measure(args.kind, Real(in[0]), Real(in[1]), Real(in[2]), Real(in[3]),
                                 Real(args.offset));
  });
  return measured;
}

// A thread keeps one column's box while it writes a few rows.
template <Overlap kKind, class T, class Real>
void Forward(Device& device, BoxSets<Real> sets, T* output) {
  constexpr int64_t kBand = 16;
  const int64_t rows = sets.layout.rows();
  const int64_t columns = sets.layout.count[1];
  const int64_t bands = CeilDiv(rows, kBand);
  ForEach(device, sets.layout.batches.Outputs() * bands * columns, [=] __device__(int64_t i) {
    const Division at(i, columns);
    const Division band(at.quotient, bands);
    const Box<Real>* first = sets.Of(0, band.quotient);
    const Box<Real> second = sets.Of(1, band.quotient)[at.remainder];
    for (int64_t row = band.remainder * kBand; row < Min(rows, (band.remainder + 1) * kBand);
         ++row) {
      const boxes::Pairing<kKind, Real> pairing(first[sets.layout.aligned ? at.remainder : row],
                                                second, sets.offset);
      output[(band.quotient * rows + row) * columns + at.remainder] = T(pairing.Value());
    }
  });
}

template <class Real>
__device__ void AddTo(BoxGrad<double>& sum, const BoxGrad<Real>& grad) {
  sum.x1 += grad.x1;
  sum.y1 += grad.y1;
  sum.x2 += grad.x2;
  sum.y2 += grad.y2;
  sum.area += grad.area;
  sum.angle += grad.angle;
}

// A box's gradient is a sum over its partners, the boxes that it is paired with. They are dealt out
// to `lanes` threads, whose sums are then added in order. The more boxes there are, the fewer lanes
// each gets, so the partial sums never grow to the size of the [N, M] output.
template <Overlap kKind, class T, class Real>
void Backward(Device& device, BoxSets<Real> sets, int side, const T* grad, T* output) {
  const BoxLayout layout = sets.layout;
  const int64_t count = layout.count[side];
  const int64_t owners = layout.batches.Count(side) * count;
  const int64_t per_use = layout.aligned ? 1 : layout.count[1 - side];
  const int64_t uses = layout.batches.Uses(side);
  const int64_t lanes = Clamp((1 << 17) / owners, 1, Min(1024, CeilDiv(uses * per_use, 8)));
  BoxGrad<double>* partial = device.Scratch<BoxGrad<double>>(owners, lanes);
  ForEach(device, owners * lanes, [=] __device__(int64_t i) {
    // Neighbouring threads read neighbouring columns of `grad`.
    const Division at(i, side ? owners : lanes);
    const int64_t owner = side ? at.remainder : at.quotient;
    const int64_t lane = side ? at.quotient : at.remainder;
    const Division own(owner, count);
    BoxGrad<double> sum{};
    for (int64_t partner = lane; partner < uses * per_use; partner += lanes) {
      const Division other(partner, per_use);
      const int64_t batch = layout.batches.Output(side, own.quotient, other.quotient);
      const int64_t row = side ? other.remainder : own.remainder;
      const int64_t column = side || layout.aligned ? own.remainder : other.remainder;
      const boxes::Pairing<kKind, Real> pairing(sets.Of(0, batch)[layout.aligned ? column : row],
                                                sets.Of(1, batch)[column], sets.offset);
      const PairGrad<Real> grads = pairing.Grad(Real(
          grad[(batch * layout.rows() + (layout.aligned ? 0 : row)) * layout.count[1] + column]));
      AddTo(sum, side ? grads.second : grads.first);
    }
    partial[lane * owners + owner] = sum;
  });
  ForEach(device, owners, [=] __device__(int64_t owner) {
    const Box<Real> own = (side ? sets.second : sets.first)[owner];
    const Box<double> box{own.x1, own.y1, own.x2, own.y2, own.area, own.angle, own.negligible};
    BoxGrad<double> sum{};
    for (int64_t lane = 0; lane < lanes; ++lane) AddTo(sum, partial[lane * owners + owner]);
    const BoxGrad<double> corners = boxes::MeasureGrad(box, sum, double(sets.offset));
    T* out = output + 4 * owner;
    out[0] = T(Real(corners.x1));
    out[1] = T(Real(corners.y1));
    out[2] = T(Real(corners.x2));
    out[3] = T(Real(corners.y2));
  });
}

// Computes the gradient to one side if `grad` is given, and otherwise the overlaps.
template <class T, class Real = RealOf<T>>
void Run(Device& device, const BboxOverlapsArgs& args, int side, const void* grad) {
  const BoxSets<Real> sets{args.layout, Real(args.offset), Measure<T>(device, args, 0),
                           Measure<T>(device, args, 1)};
  WithOverlap(args.kind, [&](auto kind) {
    constexpr Overlap kKind = decltype(kind)::value;
    T* output = static_cast<T*>(args.output);
    if (grad) {
      Backward<kKind>(device, sets, side, static_cast<const T*>(grad), output);
    } else {
      Forward<kKind>(device, sets, output);
    }
  });
}

}  // namespace

void BboxOverlaps(Device& device, const BboxOverlapsArgs& args) {
  WithType(args.dtype, [&](auto zero) { Run<decltype(zero)>(device, args, 0, nullptr); });
}

void BboxOverlapsGrad(Device& device, const BboxOverlapsGradArgs& args) {
  WithType(args.overlaps.dtype,
           [&](auto zero) { Run<decltype(zero)>(device, args.overlaps, args.side, args.grad); });
}

}  // namespace tfso::gpu
