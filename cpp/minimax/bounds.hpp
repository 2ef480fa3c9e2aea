// Divergences and tails that keep their digits where the textbook formulas cancel or overflow.
#pragma once

namespace fewbits::minimax {

double kl_bernoulli(double p, double q);
double kl_gaussian(double mean0, double sd0, double mean1, double sd1);

// The least P with KL(Bernoulli(P) || Bernoulli(1 - 1/N)) <= information, where `log_count` is
// log N. `low` is a lower bound on it.
double sharp_fano(double information, double log_count, double low);

// -log P(Binomial(length, 1/2) < distance), for whole numbers with 1 <= distance <= length.
double log_code_size(double length, double distance);

}  // namespace fewbits::minimax
