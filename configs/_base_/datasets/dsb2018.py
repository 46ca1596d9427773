# Nuclei of the 2018 Data Science Bowl (Caicedo et al. 2019), as downloaded.
# The nuclei of an image are united. Only stage1_train has masks, so it is split.
_base_ = ['medical.py']

data_root = 'data/dsb2018'  # move it with --cfg-options data_root=FOLDER

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
