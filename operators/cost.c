// The cost model.
#include "operators/cost.h"

#include <math.h>

Estimate cute_cost_estimate(const Entry *entry, const Problem *p, const Form *forms, int sms) {
  const CuteVariant *v = &entry->variant;
  bool swapped = forms[D].major == ROWS;
  double m = (double)(swapped ? p->n : p->m), n = (double)(swapped ? p->m : p->n);
  double tiles =
      fmax(1, ceil(m / (v->tile[0] * v->cluster[0])) * ceil(n / (v->tile[1] * v->cluster[1])) *
                  (double)p->batch * v->cluster[0] * v->cluster[1]);
  double steps = fmax(1, ceil((double)p->k / v->tile[2]));
  double splits = v->split_k ? fmin(fmin(64, steps), fmax(2, floor(sms / tiles))) : 1;
  splits = ceil(steps / ceil(steps / splits));
  double rate = entry->engine == ENGINE_WGMMA ? 4096.0 / forms[A].dtype.bits * 8
                : entry->engine == ENGINE_FMA ? 60
                                              : 1000;
  double step = fmax(v->tile[0] * v->tile[1] / rate,
                     (v->tile[0] + v->tile[1]) * forms[A].dtype.bits / 8 / 55.0) *
                v->tile[2];
  double clocks =
      ceil(tiles * splits / sms) * (ceil(steps / splits) * step + v->tile[0] * v->tile[1] / 16.0);
  return (Estimate){clocks / 1.7e9 + (v->split_k ? 4e-6 : 2e-6) +
                        (v->tile_scheduler[0] != 's') * 1e-6,
                    (int)splits};
}
