# Retinal vessels (Staal et al. 2004), as downloaded.
# The first observer's vessels are the truth. A labelled test/ is kept, and validation is taken from training/.
_base_ = ['medical.py']

data_root = 'data/drive'  # move it with --cfg-options data_root=FOLDER

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
