# The defaults train the recommended model. Select another configuration with +experiment=NAME, from experiment/.
defaults:
  - features: [hinge, cohinge, quadhinge, quadhinge_long, zonehinge, deltahinge, tcc, junclets, edge_hinge, gabor, hog, resnet18,
               soft_hinge, script, backbone, vectors]
  - _self_
  - estimator: ordinal
  - protocol: mdating  # paper: with a paper's experiment, follow that paper's own protocol
  - optional paper_protocol: null  # the part of the protocol that depends on the dataset; the experiment selects it
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

name: recommended
seed: 0
device: auto  # auto, cpu, cuda or cuda:N
cache_dir: null  # null: the user's cache directory
force: false  # or --force: also replace files in the run directory that are not unmodified outputs of mdating
base: null  # a model to build on: latin, a model file or a run directory
calendar: auto  # hijri shows years AH in tables and plots, and ce does not; auto follows the catalogue

data:
  root: null  # null: the generated sample
  catalogue: null  # null: the catalogue in data.root, or else dates from file or directory names
  hijri_folders: false  # directories named 1 to 14 are Hijri centuries
  periods: auto  # the classes: auto, a width in years, or a list of [first, last]
  credit: ""  # stored in the model, and shown in its reports
  sample: {manuscripts: 36, pages: 2, years: [1201, 1600]}

ink:
  binarizer: binet  # binet, sauvola or otsu
  binet_weights: null  # null: the shipped weights
  int8: false  # true binarizes training pages faster on x86 CPUs, but the trained model then depends on the CPU
  extent: text  # text: the text area; page: the whole page; raw: no check for blank or negative pages
  line_pitch: 40  # distance between text lines after rescaling, in pixels; null keeps the image's scale
  scale_by: letters  # letters: rescale to the letter height that is typical of line_pitch; lines: rescale by line spacing
  enhance: false  # true stretches the contrast of faint writing, and sharpens enlarged writing, before binarization
  survey: true  # run page analysis; false: assume that training pages are upright, and locate text by its line spacing

views: [zonehinge, script]  # sections of `features`

augmentation:
  copies: 4  # augmented copies per training page
  limit: 40000  # maximum of pages plus copies; a larger corpus gets fewer copies per page
  displacement: 1.0  # mean displacement of the elastic morphing, in pixels
  radius: 8.0  # smoothing radius of the displacement field, in pixels
  stage: after  # morph before or after binarization
  zoom: 1.2  # copies are enlarged or reduced by this factor
  boldness: 0.25  # with stage=after: the dilation or erosion of strokes, in pixels
  degrade: false  # true: two of every four copies are a low-resolution photograph and a bitonal scan, instead of morphed
  seed: 0  # independent of the top-level seed, so that a sweep over that seed reuses the cached features

codebook:  # the self-organizing time map (SOTM) that encodes junclets
  size: [25, 100, 225, 400, 625, 900]  # nodes per map
  samples_per_node: 4  # per epoch
  epochs: 20
  rate: 0.99
  seed: ${seed}

split:  # a catalogue's split column (train, test) replaces folds, holdout and sampling
  by: auto  # auto, manuscript, page or collection
  folds: 5  # used if the catalogue has no fold column
  holdout: false  # test on one fold only, unless the catalogue's folds are used
  sampling: stratified  # of the hold-out: stratified, random, or the first pages of each period

validation:  # cross-validation inside the training pages, which selects among settings that are given as lists
  folds: 5
  seeds: 1
  measure: interval_error  # or mae
  errors_from: catalogue  # measure MAE, CS(25) and bias from the catalogue date's midpoint; period: from its period's median
  codebook_folds: 3  # these replace folds and seeds when a view needs a codebook, which is refitted in each fold
  codebook_seeds: 1
  likeness: quadhinge  # the view for nearest neighbours and novelty detection; if it is not in views, the first view

compare:
  enabled: auto  # auto: in a single run, but not in each job of a sweep
  paper: null  # fusion or augmentation: add that paper's tables
  views: []  # the rows of the augmentation paper's tables

report:
  by: []  # catalogue columns to break the metrics down by, in addition to those with few distinct values
  export: []  # any of csv, tex, pdf and svg: also write the report's tables and figures as files

track: null  # mlflow or tensorboard: log the run's settings and metrics

shard:  # with an index, the job only extracts the features of its shard of the pages into the cache
  index: null
  count: 1

hydra:
  output_subdir: null  # the job writes .hydra/ and the log itself, so that they are replaced together with its other files
  job:
    name: train
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    sweep:
      _target_: mdating.experiments.sweep.SweepCallback
