// Parsed once for each instruction set, and not for each source. Sources still include what they use.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <variant>
#include <vector>

#include "cpu/simd.h"
