// The arguments of every kernel in kernels-inl.h.
#pragma once

#include "cc/core/batch_norm.h"
#include "cc/core/bbox_overlaps.h"
#include "cc/core/concat.h"
#include "cc/core/dense.h"
#include "cc/core/global_pool.h"
#include "cc/core/grid.h"
#include "cc/core/points.h"
#include "cc/core/pool.h"
#include "cc/core/rows.h"
#include "cc/core/rulebook.h"
#include "cc/core/sparse_conv.h"
#include "cc/core/voxelize.h"
