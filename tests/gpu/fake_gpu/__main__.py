import os
import sys

from tests.gpu.fake_gpu import environment

os.execve(sys.executable, [sys.executable, *sys.argv[1:]], os.environ | environment())
