# Your own file, split 70/10/20:
#   mm-ssm train CONFIG --cfg-options data_root=my.csv model.period=24 horizon=48
_base_ = ['../../_base_/forecasting.py']

data_root = 'data/my.csv'
lookback = 336
linked = dict(lookback=lookback)
model = dict(lookback=lookback, period=None)
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(data_root=data_root, lookback=lookback))
