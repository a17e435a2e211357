"""catdog.toml's stimuli, observers and pooled fit, from Python. Run it with the data's folder as its argument."""

import sys

import jastrow
from jastrow_fitters import Logistic
from jastrow_observers import Human, ImageNet
from jastrow_stimuli import Folder

data = sys.argv[1]
models = ["resnet18.a1_in1k", "resnet50.a1_in1k", "mobilenetv3_large_100.ra_in1k", "efficientnet_b0.ra_in1k"]
columns = {"participant": "ID", "stimulus": "image", "response": "choice", "rt": "RT", "rt_unit": "ms"}
morphs = jastrow.make(Folder(path=f"{data}/images", pattern=r"dog(?P<step>\d)"))
people = Human(files=f"{data}/trials.csv", negative="dog", positive="cat", **columns).observe(morphs)
networks = ImageNet(model=models, negative="151-268", positive="281-285").observe(morphs)
pooled = Logistic(x="step", pool=True).fit(jastrow.combine([people, networks]))
print(pooled[["pse", "beta", "status"]].to_dataframe())
