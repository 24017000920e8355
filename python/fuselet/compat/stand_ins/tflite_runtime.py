"""Fuselet's stand-in for the runtime of TensorFlow Lite."""

from fuselet.compat import litert as _ours
from fuselet.compat import stand_ins as _stand_ins

__version__ = "2.14.0"
_stand_ins.adopt(__name__, {"interpreter": _ours}, [])
