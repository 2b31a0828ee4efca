/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "work.h"

namespace geometry
{
template <typename T> struct Mesh {
    KEEP double refine(T seconds) const
    {
        return burn(seconds);
    }
};
} // namespace geometry

int main()
{
    return geometry::Mesh<double>().refine(0.2) < 0;
}
