"""The study of Stowell, Morfi & Gill: its comparison, its mixed model and its maps.

The paper is "Individual identity in songbirds: signal representations and metric learning for
locating the information in complex corvid calls". Its spectrograms have a Hann window of 1,024
samples and 75% overlap. Each call is named by its three nearest neighbours, under four aligned
distances. The results are in `comparison.csv`, while `predictions.csv` and `identify` use Oscine's
own method, which holds up better across days.

The authors' code could not be found, so all that the paper leaves open is Oscine's choice:

- **Validation** holds out whole days or recordings, beside leave-one-out.
- **Calls** are cut at onset and offset. They are scaled to an RMS of 1, and so are their residuals.
- **Shifts** cover the paper's 20 ms with whole frames, which makes 21.3 ms at 48 kHz. A distance is
  summed over the whole of both calls, because a sum over the overlap rewards large shifts. In a
  tied vote, the nearest call wins.
- **Log magnitudes** are log(1 + magnitude / floor), so that silence and padding are both 0.
- **LPC** is by autocorrelation. The LPC spectrum has no time axis, so it is not shifted and stays
  out of the mixed model.
- **Pitch** is found by YIN on the signal that is transformed, with gaps interpolated.
- **The adaptive DFT** is a reconstruction, since the paper of Morfi, Degottex and Mouchtaris that
  has its details was not available. It has a Blackman window of three periods and one instant a
  period, and is measured at every row. With `adft_axis = "harmonics"` it is measured only at
  multiples of the basis, as theirs may have been.
- **Its refinement** is also a reconstruction, and not the least squares of the adaptive harmonic
  model. It picks peaks on the halved pitch curve, up to its 64th multiple. Their median is weighted
  by strength, and smoothed over three instants.
- **The mixed model** is a logit of right or wrong, with main effects and two-way interactions. Its
  tests are Hotelling's, on each bird's efficient scores, and its standard errors are a one-step
  jackknife over birds. A term with two degrees of freedom needs three birds. The model's own tests
  are kept as `paper_p_value` and `paper_standard_errors`.
- **LMNN** has the loss of metric-learn, whose matrix would not fit in memory. It is fitted by
  L-BFGS for at most 100 steps. It starts from a shrunken identity, so that the data's units do not
  matter. In Python, `LMNN(init="identity")` starts as metric-learn does.

The comparison takes up to 10,000 calls, and 150 million pixels in a representation, which is about
28 minutes of calls at 44.1 kHz. Ten times the calls take a hundred times as long.
"""
