"""The constants of the raw signals' weights that `training.weighting` searches."""

from pydantic import Field

from ctxnav_ros.config.section import Section


class WeightingConfig(Section):
    """How raw signals are weighed. The defaults come from a search over all public recordings."""

    range_sigma_m: float = Field(0.603, ge=0.05, le=20)
    """The lasting error of a pseudorange from overhead."""
    range_db_per_decade: float = Field(17.5, ge=5, le=100)
    """The drop of C/N0 that makes a pseudorange ten times as noisy."""
    range_memory_s: float = Field(1.62, ge=0.1, le=30)
    """The correlation time of a pseudorange's error on the move."""
    rate_sigma_mps: float = Field(0.0608, ge=0.005, le=2)
    """The noise of a strong Doppler at rest, until the receiver's own has been learned."""
    rate_db_per_decade: float = Field(17.5, ge=5, le=100)
    """The drop of C/N0 that makes a Doppler ten times as noisy."""
    carrier_sigma_m_rts: float = Field(0.0227, ge=0.002, le=1)
    """How fast a strong carrier phase wanders."""
    line_of_sight_gain: float = Field(0.416, ge=0, le=3)
    """The share of the context's log odds of line of sight that a signal's prior takes over."""
    range_odds: float = Field(0.108, ge=0.001, le=100)
    """The odds that a pseudorange in a street is clean, with line of sight as likely as not."""
    rate_odds: float = Field(0.173, ge=0.001, le=100)
    """The same for a Doppler or a carrier phase."""
    rate_width: float = Field(1.51, ge=0.5, le=5)
    """How much wider than its noise a Doppler or a carrier phase may be and still be clean."""
    history_gain: float = Field(2.16, ge=0, le=10)
    """The log odds by which a pseudorange's prior follows its signal's last few seconds."""
