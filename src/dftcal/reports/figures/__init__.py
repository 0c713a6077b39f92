"""Every figure of a report. Each takes a result and a Matplotlib axis, and returns the axis.

Without an axis it opens a new figure. ``ax.figure.savefig("name.svg")`` saves it, as does ``.png``.
"""

from dftcal.reports.figures.accuracy import coverage as coverage
from dftcal.reports.figures.accuracy import error_against_size as error_against_size
from dftcal.reports.figures.accuracy import error_densities as error_densities
from dftcal.reports.figures.accuracy import outliers as outliers
from dftcal.reports.figures.accuracy import parity as parity
from dftcal.reports.figures.comparison import error_distributions as error_distributions
from dftcal.reports.figures.comparison import ranking_matrix as ranking_matrix
from dftcal.reports.figures.comparison import sip_matrix as sip_matrix
from dftcal.reports.figures.comparison import success_overlap as success_overlap
from dftcal.reports.figures.comparison import tolerance_sweep as tolerance_sweep
from dftcal.reports.figures.curves import arrhenius as arrhenius
from dftcal.reports.figures.curves import entropy as entropy
from dftcal.reports.figures.curves import equilibrium as equilibrium
from dftcal.reports.figures.curves import heat_capacity as heat_capacity
from dftcal.reports.figures.papers import coefficients as coefficients
from dftcal.reports.figures.papers import correlation_map as correlation_map
from dftcal.reports.figures.papers import learning_curve as learning_curve
from dftcal.reports.figures.papers import model_frequency as model_frequency
from dftcal.reports.figures.papers import network as network
from dftcal.reports.figures.papers import predicted_error as predicted_error
from dftcal.reports.figures.papers import violins as violins
from dftcal.reports.figures.values import corrections as corrections
from dftcal.reports.figures.values import molecule as molecule
from dftcal.reports.figures.values import terms as terms

__all__ = sorted(name for name, value in globals().items() if callable(value))
