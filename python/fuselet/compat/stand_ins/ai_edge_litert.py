"""Fuselet's stand-in for LiteRT."""

from fuselet.compat import litert as _ours
from fuselet.compat import stand_ins as _stand_ins

__version__ = "2.4.1"
_stand_ins.adopt(__name__, {"interpreter": _ours}, [])
