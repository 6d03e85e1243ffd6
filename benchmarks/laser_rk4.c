/* The dimensionless Lang-Kobayashi laser by classical RK4: the speed baseline for nodes whose
 * right-hand side sees the present, and an independent check of their solver.
 *
 *   E' = (1 + i alpha) n E + kappa exp(i phi) E(t - tau)
 *   T n' = pump + drive(t) - n - (1 + 2 n) |E|^2
 *
 * The delayed field at half steps comes from cubic Hermite interpolation.
 * With -DNOISE=sigma, the field gets a normal kick after each step, from xoshiro256+ and Marsaglia's
 * polar method.
 */
#include <math.h>
#include <stdlib.h>

typedef struct { double re, im; } Field;
typedef struct { double re, im, n; } State;
typedef struct { double alpha, back_re, back_im, rate; } Laser;

#ifdef NOISE
static unsigned long long bits[4] = {0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 1};

static inline double either_way(void) {
    unsigned long long drawn = bits[0] + bits[3], shifted = bits[1] << 17;
    bits[2] ^= bits[0], bits[3] ^= bits[1], bits[1] ^= bits[2], bits[0] ^= bits[3];
    bits[2] ^= shifted, bits[3] = bits[3] << 45 | bits[3] >> 19;
    return (long long)drawn * 0x1p-63;
}

static inline void kick(State *s, double size) {
    double x, y, square;
    do x = either_way(), y = either_way(), square = x * x + y * y;
    while (square >= 1 || square == 0);
    size *= sqrt(-2 * log(square) / square);
    s->re += size * x, s->im += size * y;
}
#endif

static inline State slope(Laser p, State s, Field past, double pump) {
    return (State){
        s.n * (s.re - p.alpha * s.im) + p.back_re * past.re - p.back_im * past.im,
        s.n * (s.im + p.alpha * s.re) + p.back_re * past.im + p.back_im * past.re,
        (pump - s.n - (1 + 2 * s.n) * (s.re * s.re + s.im * s.im)) * p.rate};
}

static inline State moved(State s, double h, State k) {
    return (State){s.re + h * k.re, s.im + h * k.im, s.n + h * k.n};
}

/* drive is constant in each of `slots` slots of `substeps` steps of length h, and the delay is
 * `delay_steps` steps. The past is the real field0 and n0. out gets |E|^2 at each slot's end. */
void integrate(const double *restrict drive, long slots, long substeps, long delay_steps, double h,
               double alpha, double kappa, double phi, double pump, double carrier_time,
               double field0, double n0, double *restrict out) {
    Laser p = {alpha, kappa * cos(phi), kappa * sin(phi), 1 / carrier_time};
    State s = {field0, 0, n0};
    Field past = {field0, 0};
    Field *middle = malloc(delay_steps * sizeof(Field)), *end = malloc(delay_steps * sizeof(Field));
    for (long i = 0; i < delay_steps; i++) middle[i] = end[i] = past;
    long at = 0;
    for (long slot = 0; slot < slots; slot++) {
        double level = pump + drive[slot];
        State k1 = slope(p, s, past, level);
        for (long step = 0; step < substeps; step++) {
            past = end[at];
            State k2 = slope(p, moved(s, h / 2, k1), middle[at], level);
            State k3 = slope(p, moved(s, h / 2, k2), middle[at], level);
            State k4 = slope(p, moved(s, h, k3), past, level);
            State next = {s.re + h / 6 * (k1.re + 2 * k2.re + 2 * k3.re + k4.re),
                          s.im + h / 6 * (k1.im + 2 * k2.im + 2 * k3.im + k4.im),
                          s.n + h / 6 * (k1.n + 2 * k2.n + 2 * k3.n + k4.n)};
#ifdef NOISE
            kick(&next, NOISE * sqrt(h));
#endif
            State k = slope(p, next, past, level);
            middle[at] = (Field){(s.re + next.re) / 2 + h / 8 * (k1.re - k.re),
                                 (s.im + next.im) / 2 + h / 8 * (k1.im - k.im)};
            end[at] = (Field){next.re, next.im};
            s = next, k1 = k;
            if (++at == delay_steps) at = 0;
        }
        out[slot] = s.re * s.re + s.im * s.im;
    }
    free(middle), free(end);
}
