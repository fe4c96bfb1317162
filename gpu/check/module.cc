// Every GPU kernel as a Python function on device arrays. It trusts its caller's shapes.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "cc/core/arrays/concat.h"
#include "cc/core/grids/algebra.h"
#include "cc/core/grids/batch_norm.h"
#include "cc/core/grids/dense.h"
#include "cc/core/grids/global_pool.h"
#include "cc/core/grids/grid.h"
#include "cc/core/grids/pool.h"
#include "cc/core/grids/rows.h"
#include "cc/core/grids/sparse_conv.h"
#include "cc/core/grids/table.h"
#include "cc/core/points/features.h"
#include "cc/core/points/offsets.h"
#include "cc/core/points/voxelize.h"
#include "gpu/check/array.h"
#include "gpu/check/attention.h"
#include "gpu/check/boxes.h"
#include "gpu/check/grid.h"
#include "gpu/check/interpolation.h"
#include "gpu/check/lovasz.h"
#include "gpu/check/neighbors.h"
#include "gpu/check/other_convolutions.h"
#include "gpu/check/row_functions.h"
#include "gpu/grids/tiled_table.h"

namespace tfso::gpu {
namespace {

AllocateCoords Into(Array& coords, int ndim) {
  return [&coords, ndim](int64_t count) {
    coords = Array({count, 1 + ndim}, "int64");
    return coords.data<int64_t>();
  };
}

NewTable NewTableIn(Arrays& results, int64_t taps, int64_t rows) {
  results[0] = Array({taps, rows}, "uint32");
  results[1] = Array({TiledTable{nullptr, taps, rows}.size()}, "uint32");
  return {results[0].data<uint32_t>(), results[1].data<uint32_t>()};
}

// Points are [P, D] with a voxel size, or integers [P, 1 + D]. Returns coords and site.
Arrays FindSites(const Array& points, const Sizes& shape, const std::vector<double>& voxel_size) {
  CheckDevice device;
  Arrays results{{}, {{points.shape[0]}, "int64"}};
  const int ndim = shape.size() - 1;
  const SiteSearch search{
      points.shape[0],       nullptr, false, ShapeOf(shape), results[1].data<int64_t>(),
      Into(results[0], ndim)};
  if (voxel_size.empty()) {
    FromCoords(device, {search, {points.data(), points.dtype == "int64", 0}});
  } else {
    Voxelize(device, {search,
                      MakeVoxels(ndim, voxel_size.data(), nullptr),
                      {points.dtype == "float64", points.data()},
                      nullptr});
  }
  return results;
}

Array Offsets(const Array& points, const std::vector<double>& voxel_size) {
  CheckDevice device;
  const Array output(points.shape, "float64");
  const int ndim = points.shape[1];
  VoxelOffsets(device, {points.shape[0],
                        ndim,
                        MakeVoxels(ndim, voxel_size.data(), nullptr),
                        {points.dtype == "float64", points.data()},
                        output.data<double>()});
  return output;
}

Array KeepFirst(const Array& site, int64_t sites, int64_t most) {
  CheckDevice device;
  const Array output = site.Like();
  FirstPoints(device, {DType::kFloat32, site.size(), sites, 0, site.data<int64_t>()}, most,
              output.data<int64_t>());
  return output;
}

// Returns the reduction, its gradient, and `grad` spread to the points.
Arrays Points(const Array& values, const Array& site, const Array& grad, int reduce) {
  CheckDevice device;
  const PointMap map{values.type(), site.size(), grad.shape[0], grad.shape[1],
                     site.data<int64_t>()};
  const Arrays results{grad.Like(), values.Like(), values.Like()};
  ReducePoints(device, {map, Reduce(reduce), values.data(), results[0].data()});
  ReducePointsGrad(device, {map, Reduce(reduce), values.data(), grad.data(), results[1].data()});
  CheckPointSites(device, map);
  GatherRows(device, {map.dtype, map.sites, map.points, map.channels, grad.data(), map.site, 1,
                      results[2].data()});
  return results;
}

// Returns the table, the order and, without a target, the output's coords.
Arrays MakeTable(const Grid& grid, const Sizes& size, const Sizes& strides, const Sizes& dilations,
                 const Sizes& padding, bool transposed, const std::optional<Grid>& target,
                 const Sizes& taps) {
  CheckDevice device;
  Arrays results(3);
  const Sites other = SitesOf(target.value_or(grid));
  BuildTableArgs args{{}, SitesOf(grid), nullptr, Into(results[2], size.size()), {}, taps};
  if (target) args.target = other.coords == args.input.coords ? &args.input : &other;
  args.geometry = Resolve({size, strides, dilations, Padding::kExplicit, padding, {}, transposed},
                          args.input.shape, target ? &other.shape : nullptr);
  args.allocate_table = [&](int64_t rows) { return NewTableIn(results, args.taps(), rows); };
  BuildTable(device, args);
  return results;
}

Arrays Reverse(const Array& table, int64_t inputs) {
  CheckDevice device;
  Arrays results(2);
  ReverseTable(device, {TableOf(table, inputs), NewTableIn(results, table.shape[0], inputs)});
  return results;
}

Array Tile(const Array& table, int64_t inputs) {
  CheckDevice device;
  const Array order({TiledTable{nullptr, table.shape[0], table.shape[1]}.size()}, "uint32");
  TileTable(device, TableOf(table, inputs), nullptr, order.data<uint32_t>());
  return order;
}

// `epilogue` is the first few of: the bias; a norm's scale, offset, mean and variance; a residual.
// The norm has an epsilon of 0.1 and a negative slope of 0.5.
Array Convolve(const Array& features, const Array& kernel, const Arrays& table_and_order,
               int64_t groups, bool transposed, bool mirrored, bool tf32, Arrays epilogue) {
  CheckDevice device(tf32);
  KernelLayout layout = LayoutOf(kernel, groups, transposed);
  layout.mirrored = mirrored;
  const Table table = TableOf(table_and_order[0], features.shape[0]);
  const Array output({table.outputs, layout.outputs()}, features.dtype);
  epilogue.resize(6);
  const Normalization norm{features.type(),
                           table.outputs,
                           layout.outputs(),
                           output.data(),
                           epilogue[1].data(),
                           epilogue[2].data(),
                           epilogue[3].data(),
                           epilogue[4].data(),
                           0.1,
                           0.5,
                           false};
  SparseConv(device, {features.type(), table, table_and_order[1].data<uint32_t>(), layout,
                      features.data(), kernel.data(), epilogue[0].data(), output.data(),
                      norm.scale ? &norm : nullptr, epilogue[5].data()});
  return output;
}

Array Correlate(const Array& features, const Array& kernel, const Arrays& table_and_order,
                const Array& grad, int64_t groups, bool transposed, bool tf32) {
  CheckDevice device(tf32);
  const Array output = kernel.Like();
  KernelGrad(device, {features.type(), TableOf(table_and_order[0], features.shape[0]),
                      table_and_order[1].data<uint32_t>(), LayoutOf(kernel, groups, transposed),
                      features.data(), grad.data(), output.data()});
  return output;
}

// Returns the output and the gradient.
Arrays PoolWindows(const Array& features, const Array& table, const Array& grad, int pooling) {
  CheckDevice device;
  const Windows windows{features.type(), Pooling(pooling), TableOf(table, features.shape[0]),
                        features.shape[1]};
  const Arrays results{grad.Like(), features.Like()};
  const Arrays reversed = Reverse(table, features.shape[0]);
  Pool(device, {windows, features.data(), nullptr, results[0].data()});
  PoolGrad(device, {windows, reversed[0].data<uint32_t>(), features.data(), grad.data(),
                    results[1].data()});
  return results;
}

// Returns the output, the counts and the winners.
Arrays PoolSamples(const Array& features, const Grid& grid, int reduce) {
  CheckDevice device;
  const Sizes shape{grid.second[0], features.shape[1]};
  const Arrays results{{shape, features.dtype}, {{shape[0]}, "int64"}, {shape, "int64"}};
  GlobalPool(device, {features.type(), Reduce(reduce), SitesOf(grid), shape[1], features.data(),
                      results[0].data(), results[1].data<int64_t>(), results[2].data<int64_t>()});
  return results;
}

AllocateKept KeptIn(Arrays& results, int ndim) {
  return [&results, ndim](int64_t count) {
    results[1] = Array({count}, "int64");
    return KeptSites{count, Into(results[0], ndim)(count), results[1].data<int64_t>()};
  };
}

// Places the features twice over in a dense array, and thresholds that at 0. Returns the coords
// and cells that were found, and the array as a matrix.
Arrays ThroughDense(const Array& features, const Grid& grid, int64_t volume) {
  CheckDevice device;
  const Sites sites = SitesOf(grid);
  const int64_t channels = features.shape[1];
  const int64_t zero = 0;
  const Array cells({sites.count}, "int64");
  Arrays results{{}, {}, {{volume, channels}, features.dtype}};
  FindCells(device, sites, cells.data<int64_t>());
  const PlacedRows rows{features.data(), cells.data<int64_t>(), sites.count};
  ScatterRows(device, {features.type(), volume, channels, {rows, rows}, results[2].data()});
  FromDense(
      device,
      {features.type(), results[2].data(), volume, channels, sites.shape, sites.shape, {}, &zero},
      KeptIn(results, sites.shape.ndim));
  return results;
}

// Returns the coords and rows that were kept, each site's row among them, and the coords moved by
// one sample.
Arrays Sift(const Grid& grid, const Array& keep) {
  CheckDevice device;
  const Sites sites = SitesOf(grid);
  Arrays results{{}, {}, {{sites.count}, "int64"}, grid.first.Like()};
  const KeptSites kept = Prune(device, sites, keep.data<bool>(), KeptIn(results, sites.shape.ndim));
  Match(device, sites, {kept.coords, kept.count, sites.shape}, results[2].data<int64_t>());
  MoveSamples(device, sites, 1, results[3].data<int64_t>());
  return results;
}

// With ReLU. Returns the output, its three gradients, and the sums of `grad`. It trains unless it
// is given a mean and a variance.
Arrays Normalize(const Array& x, const Array& scale, const Array& offset, const Array& grad,
                 const Arrays& statistics) {
  CheckDevice device;
  const Array mean = scale.Like();
  const Array variance = scale.Like();
  const Arrays given = statistics.empty() ? Arrays{offset, offset} : statistics;
  const Arrays results{x.Like(), x.Like(), scale.Like(), scale.Like(), {scale.shape, x.dtype}};
  Normalization norm{x.type(),          x.shape[0],      x.shape[1],      x.data(), scale.data(),
                     offset.data(),     given[0].data(), given[1].data(), 1e-3,     0,
                     statistics.empty()};
  BatchNorm(device, {norm, results[0].data(), mean.data(), variance.data()});
  norm.mean = mean.data();
  norm.variance = variance.data();
  BatchNormGrad(device,
                {norm, grad.data(), results[1].data(), results[2].data(), results[3].data()});
  SumRows(device, {x.type(), norm.rows, norm.channels, grad.data(), results[4].data()});
  return results;
}

// All are matrices. Fills `joined`, or the pieces.
void MovePieces(const Array& joined, const Arrays& pieces, bool join) {
  CheckDevice device;
  std::vector<Piece> list;
  int64_t width = 0;
  for (const Array& piece : pieces) {
    list.push_back({piece.data<char>(), piece.bytes() / piece.shape[0], width});
    width += list.back().width;
  }
  const PiecesArgs args{joined.data<char>(), joined.shape[0], width, list.data(),
                        static_cast<int64_t>(list.size())};
  if (join) {
    JoinPieces(device, args);
  } else {
    SplitPieces(device, args);
  }
}

void CheckGrids(const Grid& first, const Grid& other) {
  CheckDevice device;
  CheckSites(device, "coords", SitesOf(first));
  CheckSameSites(device, SitesOf(first), SitesOf(other));
}

void Wait() { Check(cudaStreamSynchronize(nullptr)); }

void Copy(const Array& array, uintptr_t address, bool to_device) {
  void* host = reinterpret_cast<void*>(address);
  if (array.bytes() == 0) return;
  Check(to_device
            ? cudaMemcpyAsync(array.data(), host, array.bytes(), cudaMemcpyHostToDevice, nullptr)
            : cudaMemcpyAsync(host, array.data(), array.bytes(), cudaMemcpyDeviceToHost, nullptr));
  Wait();
}

}  // namespace

PYBIND11_MODULE(tfso_gpu, m) {
  pybind11::class_<Array>(m, "Array")
      .def(pybind11::init<Sizes, std::string>())
      .def("without_first", &Array::WithoutFirst)
      .def_readonly("shape", &Array::shape)
      .def_readonly("dtype", &Array::dtype);
  m.def("copy", Copy);
  m.def("wait", Wait);
  m.def("architecture", CompiledArchitecture);
  m.def("check_grids", CheckGrids);
  m.def("find_sites", FindSites);
  m.def("offsets", Offsets);
  m.def("first_points", KeepFirst);
  m.def("points", Points);
  m.def("build_table", MakeTable);
  m.def("reverse", Reverse);
  m.def("tile", Tile);
  m.def("convolve", Convolve);
  m.def("correlate", Correlate);
  m.def("pool", PoolWindows);
  m.def("global_pool", PoolSamples);
  m.def("through_dense", ThroughDense);
  m.def("sift", Sift);
  m.def("normalize", Normalize);
  m.def("move_pieces", MovePieces);
  DefineAttentionFunctions(m);
  DefineBoxFunctions(m);
  DefineInterpolationFunctions(m);
  DefineNeighborFunctions(m);
  m.def("lovasz", LovaszLoss);
  DefineOtherConvolutions(m);
  DefineRowFunctions(m);
  m.def("poisons", [] { return poisons; });
  m.def("stop_poisoning", [] { poisons = false; });
#ifdef TFSO_EMULATED
  m.attr("emulated") = true;
#else
  m.attr("emulated") = false;
#endif
}

}  // namespace tfso::gpu
