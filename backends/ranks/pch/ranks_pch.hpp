#include <weft/detail/ranks.hpp>
#include <weft/ir/walk.hpp>

#include <algorithm>
#include <map>
#include <set>
