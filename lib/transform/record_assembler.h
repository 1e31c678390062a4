/* Turns a sheet's columns into records. */
#pragma once

#include "transform/cell_batch.h"

typedef struct sf_dealer sf_dealer;

sf_dealer *sf_dealer_new(sf_sheet *sheet);
void sf_dealer_free(sf_dealer *dealer);

/* Gives the intake the good rows, and its tally the bad ones. False if memory ran out. */
bool sf_dealer_deal(sf_dealer *dealer);
