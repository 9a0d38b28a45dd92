"""Words and signs for one idea, a line each. A rewording changes the word and keeps the idea."""

_CONCEPTS = """
largest greatest biggest maximum max maximal maximize highest longest most
smallest least minimum min minimal minimize lowest shortest fewest
sum sums total add added adding adds altogether plus
product multiply multiplied multiplying multiplies prod
difference subtract subtracted subtracting minus exceeds exceed
sqrt radical
roots root zeros zeroes solutions solution
remainder mod modulo pmod congruent residue leftover
divisor divisors factor factors divides divisible multiple multiples
gcd gcf
lcm
prime primes composite
integer integers whole natural
probability chance likely likelihood odds random randomly
expected expectation
mean average averages
median
mode
ways arrangements arrange arranged orderings permutations combinations binom
digit digits
base binary octal hexadecimal
decimal repeating overline terminating
fraction fractions ratio ratios
percent percentage
area
perimeter circumference
volume capacity
angle angles degrees circ radians
triangle triangles triangular
equilateral
isosceles
hypotenuse legs
circle circles circular disk semicircle
radius radii diameter
rectangle rectangles rectangular
trapezoid parallelogram rhombus quadrilateral
polygon hexagon pentagon octagon decagon
cube cubes cubed cubic
square squares squared
sphere spheres ball spherical
cylinder cylindrical cone pyramid tetrahedron prism
tangent touches touching inscribed incircle circumscribed circumcircle
intersect intersection intersects meet meets cross crosses crossing
perpendicular orthogonal altitude
parallel
midpoint bisector bisects halfway
distance apart far
slope gradient
line lines linear
plane planes
parabola quadratic vertex
ellipse hyperbola foci focus
asymptote asymptotes
graph curve plot
coordinates coordinate point points
vector vectors pmatrix
matrix matrices determinant vmatrix det
projection projected proj
reflection reflected reflect mirror
rotation rotated rotate rotating
complex imaginary
real reals
polynomial polynomials monic degree
coefficient coefficients
expand expansion expanded
inverse reciprocal reciprocals
domain defined undefined
range
interval inequality
sequence progression series terms term
arithmetic
geometric
infinite infinity infty forever
absolute modulus magnitude abs |
floor lfloor ceiling lceil
factorial !
log logarithm ln
sin sine
cos cosine
tan
cot sec csc
pi π
even
odd
consecutive successive adjacent
distinct different
positive
negative nonnegative
nearest round rounded
dollars dollar cents cost costs price pay pays
speed mph rate
coin coins heads tails
dice die rolled rolls
cards card deck
list lists array arrays
string strings text sentence
character characters letter letters char chars
uppercase capital capitals upper capitalize
lowercase lower
vowel vowels
sort sorted sorting ascending increasing
descending decreasing
reverse reversed backwards backward
palindrome palindromes palindromic
duplicate duplicates repeated repeats unique
count counts occurrences frequency often occurs
remove removed removing delete drop filter without strip
replace replaced substitute swap flip
index indices position positions
prefix prefixes beginning starts
suffix suffixes ending ends
substring substrings subarray contiguous
split separate separated delimiter
join concatenate concatenation merge combine
parentheses brackets bracket nested balanced
true false whether boolean bool
length lengths size
pair pairs tuple tuples
dictionary dict mapping keys
grid rows columns cell cells
"""
CONCEPTS = [line.split() for line in _CONCEPTS.strip().splitlines()]
