//! Captures, in which the work of some streams becomes the nodes of a graph.

use std::collections::HashSet;

use sys::CUstreamCaptureStatus::{self, *};

use super::Graph;
use crate::calls::stream::StreamKind;
use crate::engine::Work;
use crate::prelude::*;

pub(crate) struct Capture {
    graph: Handle,
    /// The stream that began it, and must end it.
    origin: Handle,
    /// Whether a call has done what a capture forbids.
    is_spoilt: bool,
}

/// A point in a capture.
#[derive(Clone)]
pub(crate) struct Branch {
    pub capture: Handle,
    /// The nodes that the next one depends on.
    tips: Vec<Handle>,
}

impl Branch {
    fn extend(&mut self, nodes: Vec<Handle>) {
        for node in nodes {
            if !self.tips.contains(&node) {
                self.tips.push(node);
            }
        }
    }
}

impl Driver {
    fn branch(&mut self, stream: Handle) -> Outcome<&mut Branch> {
        Ok(self.stream(stream)?.branch.as_mut().ok_or(CUDA_ERROR_ILLEGAL_STATE)?)
    }

    /// Makes a node of the work of a stream that is being captured.
    pub fn capture(&mut self, stream: Handle, work: Work) -> Outcome {
        let Branch { capture, tips } = self.branch(stream)?.clone();
        let capture = self.captures.get(capture)?;
        require(!capture.is_spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)?;
        let node = self.add_node(capture.graph, tips, work)?;
        self.branch(stream).map(|branch| branch.tips = vec![node])
    }

    /// A stream waits for an event of a capture, and so becomes part of that.
    pub fn join_capture(&mut self, stream: Handle, other: Branch) -> Outcome {
        let own = self.stream(stream)?;
        require(own.kind != StreamKind::Legacy, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
        let branch = own.branch.get_or_insert(Branch { capture: other.capture, tips: Vec::new() });
        if branch.capture != other.capture {
            return self.spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE);
        }
        branch.extend(other.tips);
        Ok(())
    }

    /// Fails with `code`, as the capture of `stream` then will.
    pub fn spoil_capture(&mut self, stream: Handle, code: CUresult) -> Outcome {
        let capture = self.branch(stream)?.capture;
        self.captures.get_mut(capture)?.is_spoilt = true;
        Err(code.because(format!("stream {:#x} is being captured", stream.0)))
    }

    /// For what would have to wait for a stream's work, which does not run during a capture.
    pub fn forbid_in_capture(&mut self, stream: Handle) -> Outcome {
        match self.streams.get(stream)?.branch {
            Some(_) => self.spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
            None => Ok(()),
        }
    }

    /// For a use of the legacy stream, which waits for every blocking stream of its context.
    pub fn forbid_implicit_capture(&mut self, context: Handle) -> Outcome {
        let captured = self.streams.matching(|stream| {
            stream.branch.is_some()
                && stream.context == context
                && stream.kind != StreamKind::NonBlocking
        });
        let code = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
        captured.first().map_or(Ok(()), |&stream| self.spoil_capture(stream, code))
    }

    fn begin_capture(&mut self, stream: Handle) -> Outcome {
        let origin = self.resolve(stream)?;
        let stream = self.streams.get_mut(origin)?;
        if stream.kind == StreamKind::Legacy {
            let why = "the legacy default stream cannot be captured";
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED.because(why));
        }
        require(stream.branch.is_none(), CUDA_ERROR_ILLEGAL_STATE)?;
        let graph = self.graphs.add(Graph::default());
        let capture = self.captures.add(Capture { graph, origin, is_spoilt: false });
        stream.branch = Some(Branch { capture, tips: Vec::new() });
        Ok(())
    }

    /// The nodes, and all that they depend on.
    fn ancestry(&self, mut nodes: Vec<Handle>) -> HashSet<Handle> {
        let mut found = HashSet::new();
        while let Some(node) = nodes.pop() {
            if found.insert(node) {
                nodes.extend(self.nodes.get(node).iter().flat_map(|node| &node.after));
            }
        }
        found
    }

    fn end_capture(&mut self, stream: Handle) -> Outcome<Handle> {
        let stream = self.resolve(stream)?;
        let Branch { capture, tips } = self.branch(stream)?.clone();
        if self.captures.get(capture)?.origin != stream {
            self.spoil_capture(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED)?;
        }
        let Capture { graph, is_spoilt, .. } = self.captures.remove(capture)?;
        let joined = self.ancestry(tips);
        let streams = self.streams.0.values_mut();
        let branches = streams.filter_map(|it| it.branch.take_if(|it| it.capture == capture));
        let loose = branches.flat_map(|branch| branch.tips).filter(|it| !joined.contains(it));
        let failure = match (is_spoilt, loose.count()) {
            (false, 0) => return Ok(graph),
            (true, _) => CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into(),
            (false, _) => CUDA_ERROR_STREAM_CAPTURE_UNJOINED
                .because("the stream has not waited for all the work of the others in its capture"),
        };
        self.destroy_graph(graph)?;
        Err(failure)
    }

    /// Answers as much as each version of the call asks.
    fn tell_of_capture(
        &mut self,
        stream: Handle,
        status: Out<CUstreamCaptureStatus>,
        more: Details,
    ) -> Outcome {
        let stream = self.resolve(stream)?;
        let Some(branch) = &self.streams.get(stream)?.branch else {
            return status.set(CU_STREAM_CAPTURE_STATUS_NONE);
        };
        let capture = self.captures.get(branch.capture)?;
        more.id.offer(branch.capture.0 as u64);
        more.graph.offer(capture.graph);
        more.tips.offer(branch.tips.as_ptr());
        more.count.offer(branch.tips.len());
        status.set(match capture.is_spoilt {
            true => CU_STREAM_CAPTURE_STATUS_INVALIDATED,
            false => CU_STREAM_CAPTURE_STATUS_ACTIVE,
        })
    }

    fn set_tips(&mut self, stream: Handle, nodes: Vec<Handle>, flags: u32) -> Outcome {
        let branch = self.branch(stream)?;
        if flags
            == sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES
                as u32
        {
            branch.tips.clear();
        }
        branch.extend(nodes);
        Ok(())
    }
}

/// Room for what a program may ask about a capture.
struct Details {
    id: Out<u64>,
    graph: Out<Handle>,
    tips: Out<*const Handle>,
    count: Out<usize>,
}

const NO_DETAILS: Details =
    Details { id: Out::NULL, graph: Out::NULL, tips: Out::NULL, count: Out::NULL };

export! {
    // The second version adds a mode, which says what other threads may do. Here they may do anything.
    fn cuStreamBeginCapture + _ptsz + _v2 + _v2_ptsz(driver, stream: Handle) {
        driver.begin_capture(stream)
    }

    fn cuThreadExchangeStreamCaptureMode(driver, mode: Out<u32>) {
        mode.set(std::mem::replace(&mut driver.thread().capture_mode, mode.given().get()?))
    }

    fn cuStreamEndCapture + _ptsz(driver, stream: Handle, graph: Out<Handle>) {
        graph.offer(Handle::NULL);
        graph.offer(driver.end_capture(stream)?);
        Ok(())
    }

    fn cuStreamIsCapturing + _ptsz(driver, stream: Handle, status: Out<CUstreamCaptureStatus>) {
        driver.tell_of_capture(stream, status, NO_DETAILS)
    }

    fn cuStreamGetCaptureInfo + _ptsz(
        driver,
        stream: Handle,
        status: Out<CUstreamCaptureStatus>,
        id: Out<u64>,
    ) {
        driver.tell_of_capture(stream, status, Details { id, ..NO_DETAILS })
    }

    fn cuStreamGetCaptureInfo_v2 + _ptsz(
        driver,
        stream: Handle,
        status: Out<CUstreamCaptureStatus>,
        id: Out<u64>,
        graph: Out<Handle>,
        tips: Out<*const Handle>,
        count: Out<usize>,
    ) {
        driver.tell_of_capture(stream, status, Details { id, graph, tips, count })
    }

    fn cuStreamGetCaptureInfo_v3 + _ptsz(
        driver,
        stream: Handle,
        status: Out<CUstreamCaptureStatus>,
        id: Out<u64>,
        graph: Out<Handle>,
        tips: Out<*const Handle>,
        edges: Out<*const u64>,
        count: Out<usize>,
    ) {
        edges.offer(std::ptr::null());
        driver.tell_of_capture(stream, status, Details { id, graph, tips, count })
    }

    fn cuStreamUpdateCaptureDependencies + _ptsz(
        driver,
        stream: Handle,
        nodes: In<Handle>,
        count: usize,
        flags: u32,
    ) {
        driver.set_tips(stream, nodes.take(count)?, flags)
    }

    fn cuStreamUpdateCaptureDependencies_v2 + _ptsz(
        driver,
        stream: Handle,
        nodes: In<Handle>,
        _edges: usize,
        count: usize,
        flags: u32,
    ) {
        driver.set_tips(stream, nodes.take(count)?, flags)
    }
}
