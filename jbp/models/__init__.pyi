from .expertise_study import expertise as expertise
from .expression_study import expressions as expressions
from .holon_study import holons as holons
from .humans import read_confusions as read_confusions
from .humans import read_discrimination as read_discrimination
from .megamix_study import megamix as megamix
