// What a model file includes: the usual layers and the fused block. This header is precompiled, so
// a model builds in a fraction of the time that <torch/torch.h> takes. Add any other layer's
// header.
#pragma once

#include <kindling/nn/conv_norm.h>
#include <kindling/nn/head.h>
#include <kindling/nn/model.h>

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>
