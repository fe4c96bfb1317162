// One instruction set's table. The including file opens that set's namespace and defines kName,
// kVectorBytes, kRegisters, MulAdd, StreamStore, FinishStreaming, CompactStep, WidenStep and
// NarrowStep.

namespace {

#include "cc/cpu/simd/vector-inl.h"
// These build on it.
#include "cc/cpu/simd/batch_norm-inl.h"
#include "cc/cpu/simd/bbox_overlaps-inl.h"
#include "cc/cpu/simd/convert-inl.h"
#include "cc/cpu/simd/kernel_grad-inl.h"
#include "cc/cpu/simd/pool-inl.h"
#include "cc/cpu/simd/rows-inl.h"
#include "cc/cpu/simd/sparse_conv-inl.h"

template <class Real>
constexpr RealKernels<Real> kRealKernels = {
    kLanes<Real>,
    Pack<Real>,
    Accumulate<Real>,
    Correlate<Real>,
    AccumulateDepthwise<Real>,
    CorrelateDepthwise<Real>,
    Merge<Real>,
    Rank<Real>,
    Share<Real>,
    Moments<Real>,
    Normalize<Real>,
    GradMoments<Real>,
    NormalizeGrad<Real>,
    Overlaps<Real>,
    {OverlapGrads<0, Real>, OverlapGrads<1, Real>},
};

}  // namespace

const Microkernels kMicrokernels = {kName,
                                    Compact,
                                    Widen,
                                    Narrow,
                                    Gather,
                                    Place,
                                    Stream,
                                    FindSoleInputs,
                                    kRealKernels<float>,
                                    kRealKernels<double>};
