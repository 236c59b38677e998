"""Array types shared by both packages."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
