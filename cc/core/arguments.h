// The arguments of every kernel in kernels-inl.h.
#pragma once

#include "cc/core/arrays/concat.h"
#include "cc/core/boxes/bbox_overlaps.h"
#include "cc/core/grids/batch_norm.h"
#include "cc/core/grids/dense.h"
#include "cc/core/grids/global_pool.h"
#include "cc/core/grids/grid.h"
#include "cc/core/grids/pool.h"
#include "cc/core/grids/rows.h"
#include "cc/core/grids/sparse_conv.h"
#include "cc/core/grids/table.h"
#include "cc/core/points/features.h"
#include "cc/core/points/voxelize.h"
