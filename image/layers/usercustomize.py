"""Has Python read the layer's .pth files, as it doesn't for a folder on PYTHONPATH."""

import os
import site

site.addsitedir(os.path.dirname(__file__))
