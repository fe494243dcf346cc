from . import dynamic as dynamic
from . import field as field
from . import forms as forms
from . import graph as graph
from . import mixed as mixed
from . import quadrature as quadrature
from . import sequence as sequence
