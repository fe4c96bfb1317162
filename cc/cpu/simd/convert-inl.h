// Conversion between float32 and the 16-bit types.

void Widen(DType dtype, const void* halves, int64_t count, float* __restrict floats) {
  int64_t i = 0;
  if (dtype == DType::kBFloat16) {
    for (; i < count; ++i) floats[i] = float(static_cast<const BFloat16*>(halves)[i]);
    return;
  }
  if (dtype != DType::kFloat16) RefuseUnknown("dtype", int(dtype));
  const Float16* from = static_cast<const Float16*>(halves);
  for (; i + kHalfStep <= count; i += kHalfStep) WidenStep(from + i, floats + i);
  for (; i < count; ++i) floats[i] = float(from[i]);
}

void Narrow(DType dtype, const float* __restrict floats, int64_t count, void* halves) {
  int64_t i = 0;
  if (dtype == DType::kBFloat16) {
    for (; i < count; ++i) static_cast<uint16_t*>(halves)[i] = BFloat16(floats[i]).bits;
    return;
  }
  if (dtype != DType::kFloat16) RefuseUnknown("dtype", int(dtype));
  Float16* to = static_cast<Float16*>(halves);
  for (; i + kHalfStep <= count; i += kHalfStep) NarrowStep(floats + i, to + i);
  for (; i < count; ++i) to[i] = Float16(floats[i]);
}

constexpr ConvertLoops kLoops = {Widen, Narrow};
