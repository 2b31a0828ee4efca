// SPDX-License-Identifier: LGPL-2.1-or-later

// A hot call through an interface, which goes to one type nine times out of ten.
package main

type shape interface{ area(scale int) int }

type square struct{ side int }
type circle struct{ radius int }

func (s *square) area(scale int) int { return s.side * s.side / (scale | 1) }
func (c *circle) area(scale int) int { return 3 * c.radius * c.radius / (scale | 1) }

func sum(shapes []shape, scale int) (total int) {
	for _, one := range shapes {
		total += one.area(scale) /* hot call */
	}
	return total
}

func main() {
	shapes := []shape{&circle{2}}
	for side := 1; side < 10; side++ {
		shapes = append(shapes, &square{side})
	}

	total := 0
	for scale := 0; scale < 20000000; scale++ {
		total += sum(shapes, scale)
	}
	println(total)
}
