//! Acceleration structures. A geometry in a buffer is built anew for each step, since an earlier one may have written it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use wgpu::{
    AccelerationStructureFlags as Flags, AccelerationStructureGeometryFlags as GeometryFlags,
    AccelerationStructureUpdateMode as UpdateMode, BlasGeometries, BlasGeometrySizeDescriptors as Sizes, BufferUsages,
};

use super::{Gpu, Memory};
use crate::base::Stop;
use crate::plan::{Geometry, PlannedStep, Primitives, Scene, SceneId};

pub(super) type Scenes = BTreeMap<SceneId, wgpu::Tlas>;

impl Memory<'_> {
    /// A geometry that cannot be built is a mistake of the case's.
    pub(super) fn build_scenes(&self, step: &PlannedStep) -> Result<Scenes, Stop> {
        let mut built = self.geometries.borrow_mut();
        built.retain(|&position, _| self.resources.geometries[position].buffers().next().is_none());
        let mut scenes = Scenes::new();
        for id in step.scenes() {
            let scene = &self.resources.scenes[id.0];
            for instance in &scene.instances {
                if let Entry::Vacant(unbuilt) = built.entry(instance.geometry) {
                    unbuilt.insert(self.build_geometry(&self.resources.geometries[instance.geometry])?);
                }
            }
            let doing = format!("building the scene `{}`", scene.name);
            scenes.insert(id, self.gpu.guarded(&doing, || self.gpu.build_scene(scene, &built))?);
        }
        Ok(scenes)
    }

    fn build_geometry(&self, geometry: &Geometry) -> Result<wgpu::Blas, Stop> {
        let mut contents = BTreeMap::new();
        for buffer in geometry.buffers() {
            contents.insert(buffer, self.read(buffer, 0..self.resources.buffers[buffer.0].bytes.len())?);
        }
        let name = &geometry.name.value;
        let refused = |why| geometry.name.problem(format!("the geometry `{name}` cannot be built: {why}"));
        let primitives = geometry.primitives(|buffer| &contents[&buffer]).map_err(refused)?;
        let build = || self.gpu.build_primitives(&primitives, geometry.is_opaque);
        Ok(self.gpu.guarded(&format!("building the geometry `{name}`"), build)?)
    }
}

impl Gpu {
    /// Any shader may ask for the vertices of a hit.
    fn structure_flags(&self) -> Flags {
        let mut flags = Flags::PREFER_FAST_TRACE;
        flags.set(
            Flags::ALLOW_RAY_HIT_VERTEX_RETURN,
            self.features.contains(wgpu::Features::EXPERIMENTAL_RAY_HIT_VERTEX_RETURN),
        );
        flags
    }

    fn build_primitives(&self, primitives: &Primitives, is_opaque: bool) -> Result<wgpu::Blas, String> {
        // Otherwise a driver may offer one candidate twice.
        let mut flags = GeometryFlags::NO_DUPLICATE_ANY_HIT_INVOCATION;
        flags.set(GeometryFlags::OPAQUE, is_opaque);
        let input = |bytes: &[u8]| self.upload("geometry", bytes, bytes.len() as u64, BufferUsages::BLAS_INPUT);
        match primitives {
            Primitives::Triangles { vertices, index } => {
                let size = wgpu::BlasTriangleGeometrySizeDescriptor {
                    vertex_format: wgpu::VertexFormat::Float32x3,
                    vertex_count: vertices.len() as u32,
                    index_format: Some(wgpu::IndexFormat::Uint32),
                    index_count: Some(index.len() as u32),
                    flags,
                };
                let triangles = wgpu::BlasTriangleGeometry {
                    size: &size,
                    vertex_buffer: &input(bytemuck::cast_slice(vertices))?,
                    first_vertex: 0,
                    vertex_stride: size.vertex_format.size(),
                    index_buffer: Some(&input(bytemuck::cast_slice(index))?),
                    first_index: Some(0),
                    transform_buffer: None,
                    transform_buffer_offset: None,
                };
                self.build(
                    Sizes::Triangles { descriptors: vec![size.clone()] },
                    BlasGeometries::TriangleGeometries(vec![triangles]),
                )
            }
            Primitives::Boxes(boxes) => {
                let size = wgpu::BlasAABBGeometrySizeDescriptor { primitive_count: boxes.len() as u32, flags };
                let boxes = wgpu::BlasAabbGeometry {
                    size: &size,
                    stride: wgpu::AABB_GEOMETRY_MIN_STRIDE,
                    aabb_buffer: &input(bytemuck::cast_slice(boxes))?,
                    primitive_offset: 0,
                };
                self.build(
                    Sizes::AABBs { descriptors: vec![size.clone()] },
                    BlasGeometries::AabbGeometries(vec![boxes]),
                )
            }
        }
    }

    fn build(&self, sizes: Sizes, geometry: BlasGeometries) -> Result<wgpu::Blas, String> {
        let descriptor =
            wgpu::CreateBlasDescriptor { label: None, flags: self.structure_flags(), update_mode: UpdateMode::Build };
        let blas = self.device.create_blas(&descriptor, sizes);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.build_acceleration_structures([&wgpu::BlasBuildEntry { blas: &blas, geometry }], []);
        self.finish(encoder).map(|()| blas)
    }

    fn build_scene(&self, scene: &Scene, geometries: &BTreeMap<usize, wgpu::Blas>) -> Result<wgpu::Tlas, String> {
        let mut tlas = self.device.create_tlas(&wgpu::CreateTlasDescriptor {
            label: None,
            max_instances: scene.instances.len().max(1) as u32,
            flags: self.structure_flags(),
            update_mode: UpdateMode::Build,
        });
        for (nth, it) in scene.instances.iter().enumerate() {
            let (blas, transform) = (&geometries[&it.geometry], bytemuck::cast(it.transform));
            tlas[nth] = Some(wgpu::TlasInstance::new(
                blas,
                transform,
                it.id,
                it.mask,
                0,
                wgpu::AccelerationStructureInstanceFlags::empty(),
            ));
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.build_acceleration_structures([], [&tlas]);
        self.finish(encoder).map(|()| tlas)
    }
}
