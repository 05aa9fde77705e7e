// All of Kindling's interface: what a project plugs in, and what it calls.
#pragma once

#include <kindling/config/config.h>
#include <kindling/config/error.h>
#include <kindling/data/image.h>
#include <kindling/data/image_dataset.h>
#include <kindling/infer/export.h>
#include <kindling/infer/predictor.h>
#include <kindling/nn/kernel.h>
#include <kindling/nn/layers.h>
#include <kindling/nn/loss.h>
#include <kindling/train/evaluate.h>
#include <kindling/train/task.h>
#include <kindling/train/train.h>
