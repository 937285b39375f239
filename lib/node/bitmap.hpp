#pragma once

#include <hwloc.h>

#include <memory>
#include <new>
#include <set>

namespace nodegauge::node {

/// Owns an hwloc bitmap.
class Bitmap {
 public:
  explicit Bitmap(const std::set<int>& members = {}) : bitmap_(hwloc_bitmap_alloc()) {
    if (!bitmap_) throw std::bad_alloc();
    for (const int member : members) hwloc_bitmap_set(get(), member);
  }

  hwloc_bitmap_t get() const { return bitmap_.get(); }

 private:
  struct Free {
    void operator()(hwloc_bitmap_t bitmap) const { hwloc_bitmap_free(bitmap); }
  };
  std::unique_ptr<hwloc_bitmap_s, Free> bitmap_;
};

/// The members of a finite bitmap.
inline std::set<int> members_of(hwloc_const_bitmap_t bitmap) {
  std::set<int> members;
  const int last = bitmap != nullptr ? hwloc_bitmap_last(bitmap) : -1;
  for (int i = 0; i <= last; ++i) {
    if (hwloc_bitmap_isset(bitmap, i) != 0) members.insert(i);
  }
  return members;
}

}  // namespace nodegauge::node
