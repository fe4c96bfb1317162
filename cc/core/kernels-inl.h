// The kernels that every device has. Each includes this in its own namespace, after its `Device`.
// The caller has checked all sizes; a kernel checks the values that it indexes by.

void CheckSites(Device& device, const char* name, const Sites& sites);
void CheckSameSites(Device& device, const Sites& first, const Sites& other);
// For each row of `first`, the row of `other` with that site, or -1.
void Match(Device& device, const Sites& first, const Sites& other, int64_t* rows);
// Copies the sites, with `first_sample` added to each sample index.
void MoveSamples(Device& device, const Sites& sites, int64_t first_sample, int64_t* coords);
KeptSites Prune(Device& device, const Sites& sites, const bool* keep, const AllocateKept& allocate);

void Voxelize(Device& device, const VoxelizeArgs& args);
// Returns one more than the largest sample index of a point that was kept.
int64_t FromCoords(Device& device, const FromCoordsArgs& args);

void GatherRows(Device& device, const GatherRowsArgs& args);
void ScatterRows(Device& device, const ScatterRowsArgs& args);

void CheckPointSites(Device& device, const PointMap& map);
void ReducePoints(Device& device, const ReducePointsArgs& args);
void ReducePointsGrad(Device& device, const ReducePointsGradArgs& args);

// Each site's row in a dense array of `sites.shape`, which it must lie in.
void FindCells(Device& device, const Sites& sites, int64_t* cells);
KeptSites FromDense(Device& device, const FromDenseArgs& args, const AllocateKept& allocate);

void Rulebook(Device& device, const RulebookArgs& args);
void ReverseTable(Device& device, const ReverseTableArgs& args);

void SparseConv(Device& device, const SparseConvArgs& args);
void KernelGrad(Device& device, const KernelGradArgs& args);

// Only for at least one output value.
void Pool(Device& device, const PoolArgs& args);
void PoolGrad(Device& device, const PoolGradArgs& args);
void GlobalPool(Device& device, const GlobalPoolArgs& args);

void BatchNorm(Device& device, const BatchNormArgs& args);
void BatchNormGrad(Device& device, const BatchNormGradArgs& args);
void SumRows(Device& device, const SumRowsArgs& args);

// Only for at least one pair.
void BboxOverlaps(Device& device, const BboxOverlapsArgs& args);
void BboxOverlapsGrad(Device& device, const BboxOverlapsGradArgs& args);

void JoinPieces(Device& device, const PiecesArgs& args);
void SplitPieces(Device& device, const PiecesArgs& args);
