# SEAM: use deferred_curve from stopgen._curves.curve.
from stopgen._curves.curve import deferred_curve

DeferredCurve = deferred_curve
