#pragma once

#include "metrics/series.h"
#include "path/model/mesh.h"

namespace whystall {

void record_mesh(const MeshUpdate& update, Nanos now, SeriesStore& store);
// When the mesh has been turned off.
void clear_mesh_state(SeriesStore& store);

}  // namespace whystall
