/* Where programs written for the Android NDK look for it. */
#pragma once

#include "../NeuralNetworks.h"
