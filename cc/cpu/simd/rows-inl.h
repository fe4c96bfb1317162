// Loops that only move rows, of any type.

// How far ahead input rows are prefetched. They follow no pattern that the hardware could predict.
constexpr int64_t kRowsAhead = 16;
// How many bytes ahead the output is prefetched. A store must fetch its cache line first, and the
// processor runs more prefetches at once than such fetches.
constexpr int64_t kOutputAhead = 4096;

template <bool kStream>
TFSO_INLINE void MoveLine(char* to, const char* from) {
  if (!kStream) __builtin_prefetch(to + kOutputAhead, 1);
  TFSO_UNROLL for (int at = 0; at < kLine<char>; at += kVectorBytes) {
    const auto bits = Load<Vector<float>>(from + at);
    if constexpr (kStream) {
      StreamStore(bits, reinterpret_cast<float*>(to + at));
    } else {
      Store(bits, to + at);
    }
  }
}

// Prefetches only the start of a long row. The hardware's prefetcher takes over from there.
TFSO_INLINE void PrefetchRow(const char* row, int64_t bytes) {
  for (int64_t at = 0; at < Min(bytes, 512); at += kLine<char>) __builtin_prefetch(row + at);
}

struct StreamedRows {
  static TFSO_INLINE void Copy(char* to, const char* from, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += kLine<char>) MoveLine<true>(to + at, from + at);
  }
  static TFSO_INLINE void Clear(char* to, int64_t bytes) {
    static constexpr char kZeros[kLine<char>] = {};
    for (int64_t at = 0; at < bytes; at += kLine<char>) MoveLine<true>(to + at, kZeros);
  }
};

struct CachedRows {
  // A call to memcpy costs more than a short row does.
  static TFSO_INLINE void Copy(char* to, const char* from, int64_t bytes) {
    if (bytes < kLine<char> || bytes > 1024) {
      std::memcpy(to, from, bytes);
      return;
    }
    const int64_t last = bytes - kLine<char>;  // It may overlap the move before it.
    for (int64_t at = 0; at < last; at += kLine<char>) MoveLine<false>(to + at, from + at);
    MoveLine<false>(to + last, from + last);
  }
  static TFSO_INLINE void Clear(char* to, int64_t bytes) { std::memset(to, 0, bytes); }
};

// Calls `body` with StreamedRows or CachedRows. Only whole cache lines are worth streaming.
template <class Body>
TFSO_INLINE void WithWriter(const RowCopy& copy, Body&& body) {
  const bool whole_lines = (reinterpret_cast<uintptr_t>(copy.to) | copy.bytes) % kLine<char> == 0;
  if (!copy.bypass_cache || !whole_lines) return body(CachedRows{});
  body(StreamedRows{});
  FinishStreaming();
}

void Gather(RowCopy copy, const int64_t* rows, int64_t row_step, int64_t count) {
  WithWriter(copy, [=](auto writer) {
    for (int64_t i = 0; i < count; ++i) {
      char* to = copy.to + i * copy.bytes;
      const uint64_t row = rows[i * row_step];
      const uint64_t ahead = rows[Min(i + kRowsAhead, count - 1) * row_step];
      if (ahead != row && ahead < uint64_t(copy.inputs)) {
        PrefetchRow(copy.from + ahead * copy.bytes, copy.bytes);
      }
      if (row < uint64_t(copy.inputs)) {
        writer.Copy(to, copy.from + row * copy.bytes, copy.bytes);
      } else {
        writer.Clear(to, copy.bytes);
      }
    }
  });
}

void Place(RowCopy copy, const int64_t* rows, int64_t begin, int64_t end) {
  WithWriter(copy, [=](auto writer) {
    int64_t filled = begin;
    for (int64_t i = 0; i < copy.inputs && rows[i] >= filled && rows[i] < end; ++i) {
      const int64_t row = rows[i];
      if (row > filled) writer.Clear(copy.to + filled * copy.bytes, (row - filled) * copy.bytes);
      writer.Copy(copy.to + row * copy.bytes, copy.from + i * copy.bytes, copy.bytes);
      filled = row + 1;
    }
    writer.Clear(copy.to + filled * copy.bytes, (end - filled) * copy.bytes);
  });
}

void Stream(char* to, const char* from, int64_t bytes) {
  // Whole cache lines are streamed. The bytes before and after them are copied as usual.
  const int64_t head = Min(bytes, -reinterpret_cast<uintptr_t>(to) % kLine<char>);
  const int64_t tail = bytes - (bytes - head) % kLine<char>;
  std::memcpy(to, from, head);
  StreamedRows::Copy(to + head, from + head, tail - head);
  std::memcpy(to + tail, from + tail, bytes - tail);
  FinishStreaming();
}

constexpr RowLoops kLoops = {Gather, Place, Stream};
